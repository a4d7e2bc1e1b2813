package contract

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

// Protocol is how the service talks to a dependency.
type Protocol string

// The protocols. A document calls the first "http".
const (
	HTTP Protocol = ""
	TCP  Protocol = "tcp"
	GRPC Protocol = "grpc"
)

// Breakdown is how a stand-in fails an HTTP call.
type Breakdown string

// The ways to fail a call.
const (
	FailWithStatus Breakdown = "status"
	FailWithReset  Breakdown = "reset"
	FailWithHang   Breakdown = "hang"
)

// Dependency is a server that the operation calls, and that we stand in for or in front of.
type Dependency struct {
	Type Protocol `json:"type,omitempty"`
	// Env names the variable that tells a launched service where the stand-in is.
	Env string `json:"env,omitempty"`
	// Value is the template of that variable, or empty for the protocol's usual one. It may hold credentials.
	Value string `json:"-"`
	// Port is the loopback port to listen on. Zero means any free one.
	Port int  `json:"port,omitempty"`
	TLS  bool `json:"tls,omitempty"`
	// Upstream is where calls that should succeed are passed: a URL for HTTP, else host:port. Without it they get Answer.
	Upstream string `json:"-"`
	Answer   Answer `json:"-"`
	// SideCalls are no attempts, and never fail.
	SideCalls  []SideCall `json:"-"`
	Fail       Breakdown  `json:"fail"`
	FailStatus int        `json:"failStatus,omitempty"`
	// Reject is a status that must not be retried, or zero.
	Reject   int      `json:"reject,omitempty"`
	Position Position `json:"position"`
}

// Name is the variable, or else the port.
func (d Dependency) Name() string {
	if d.Env != "" {
		return d.Env
	}
	return fmt.Sprint("on port ", d.Port)
}

// Listener is the same for the dependencies that share a stand-in.
func (d Dependency) Listener() string {
	if d.Port != 0 {
		return strconv.Itoa(d.Port)
	}
	return "$" + d.Env
}

// Dependencies are those of one operation.
type Dependencies []Dependency

// UnmarshalJSON also takes the single object that older saved runs hold.
func (d *Dependencies) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("{")) {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]Dependency)(d))
}

// Answer is a canned HTTP response.
type Answer struct {
	Status  int
	Headers map[string]string
	Body    []byte
}

// SideCall is the answer to requests of one method, or of any if that is empty, whose path fits a pattern of path.Match.
type SideCall struct {
	Method, Path string
	Answer
}
