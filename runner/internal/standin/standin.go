// Package standin takes the place of a server that the service calls, or stands in front of it, and
// fails the calls that it is told to.
package standin

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// Call is a request as it arrived, or for a relay the bytes of one read.
type Call struct {
	Began   time.Time
	Request string
	// Text is all that may hold a token, and is only lent. Its first Old bytes were shown before.
	Text []byte
	Old  int
	// Doomed is true for bytes on a connection that was cut, which fail whatever the ruling.
	Doomed bool
}

// Ruling is what to do with a call.
type Ruling struct {
	// Dependency says how to answer or fail it, if not as the stand-in's own.
	Dependency *contract.Dependency
	// Reject picks the status that must not be retried, for a call that is to Fail.
	Fail, Reject bool
	// Done, if set, is called when the service has its answer or has given up.
	Done func()
}

func (r Ruling) done() {
	if r.Done != nil {
		r.Done()
	}
}

// Server is a running stand-in. Closing it drops every connection.
type Server struct {
	io.Closer
	Address string
}

var silent = log.New(io.Discard, "", 0)

// Start listens on the dependency's loopback port, or on any free one. Rule is asked about each call.
// Only a dependency with TLS needs an authority.
func Start(dependency contract.Dependency, authority *Authority, rule func(Call) Ruling) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", dependency.Port))
	if err != nil {
		return nil, fmt.Errorf("the dependency's stand-in cannot listen: %w", err)
	}
	address := listener.Addr().String()
	if dependency.Type == contract.TCP {
		return &Server{startRelay(listener, dependency.Upstream, rule), address}, nil
	}
	server := &http.Server{ErrorLog: silent, Protocols: new(http.Protocols)}
	if dependency.Type == contract.GRPC {
		server.Protocols.SetHTTP2(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		server.Handler = newGRPC(dependency, rule)
	} else {
		server.Protocols.SetHTTP1(true)
		server.Handler, server.ReadHeaderTimeout = httpHandler{dependency, rule}, longestHang
		// Clients silently repeat a call that fails on a connection used before, which would read as a retry.
		server.SetKeepAlivesEnabled(false)
	}
	if dependency.TLS {
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{authority.server}}
		go func() { _ = server.ServeTLS(listener, "", "") }()
	} else {
		go func() { _ = server.Serve(listener) }()
	}
	return &Server{server, address}, nil
}

// Value is the text of the variable that leads a service to the stand-in.
func (s *Server) Value(dependency contract.Dependency) string {
	usual := "{address}"
	if dependency.Type == contract.HTTP {
		if usual = "http://{address}"; dependency.TLS {
			usual = "https://{address}"
		}
	}
	host, port, _ := net.SplitHostPort(s.Address)
	return strings.NewReplacer("{address}", s.Address, "{host}", host, "{port}", port).Replace(cmp.Or(dependency.Value, usual))
}
