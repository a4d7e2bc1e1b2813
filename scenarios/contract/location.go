package contract

import (
	"fmt"
	"strings"
)

// Part is the part of a message that a Location points into.
type Part string

// The parts of a message.
const (
	InPayload Part = "payload"
	InHeader  Part = "header"
	InKey     Part = "key"
)

// Location is a parsed runtime expression such as $message.payload#/retryCount.
type Location struct {
	Part Part `json:"part"`
	// Path holds unescaped JSON Pointer segments. None means the whole part.
	Path     []string `json:"path,omitempty"`
	Position Position `json:"position,omitzero"`
}

var (
	unescapeSegment = strings.NewReplacer("~1", "/", "~0", "~")
	escapeSegment   = strings.NewReplacer("~", "~0", "/", "~1")
)

// ParseLocation reads a runtime expression.
func ParseLocation(expression string) (Location, error) {
	source, pointer, _ := strings.Cut(expression, "#")
	part, isMessage := strings.CutPrefix(source, "$message.")
	location := Location{Part: Part(part)}
	if !isMessage || (location.Part != InPayload && location.Part != InHeader) {
		return Location{}, fmt.Errorf("%q does not start with $message.payload or $message.header", expression)
	}
	if pointer != "" && pointer[0] != '/' {
		return Location{}, fmt.Errorf("%q needs a / after the #", expression)
	}
	for _, segment := range strings.Split(pointer, "/")[1:] {
		location.Path = append(location.Path, unescapeSegment.Replace(segment))
	}
	if location.Part == InHeader && len(location.Path) == 0 {
		return Location{}, fmt.Errorf("%q names no header", expression)
	}
	return location, nil
}

func (l Location) String() string {
	if len(l.Path) == 0 {
		return "$message." + string(l.Part)
	}
	return "$message." + string(l.Part) + "#" + Pointer(l.Path)
}

// Pointer writes path as a JSON Pointer.
func Pointer(path []string) string {
	var pointer strings.Builder
	for _, segment := range path {
		pointer.WriteString("/" + escapeSegment.Replace(segment))
	}
	return pointer.String()
}
