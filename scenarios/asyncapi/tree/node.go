// Package tree reads YAML and JSON into one kind of tree, in which every value knows its place.
package tree

import (
	"encoding/json"
	"strconv"

	"example.com/contract-test/scenarios/contract"
)

// Kind is the JSON type of a node.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"empty", "true or false", "a number", "text", "a list", "a mapping"}[k]
}

// Node is a value. It does not change once parsed, and a nil node stands for one that is absent.
// A list or mapping that is the value of a key is placed at that key.
type Node struct {
	Kind Kind
	// Text is a scalar as it was written, without quotes.
	Text   string
	Items  []*Node
	Fields []Field
	// Patches are merged over the target of a reference once it is followed.
	Patches []*Node
	File    *File

	literal      string // a Bool or Number, as JSON
	index        map[string]int
	line, column int
}

// Field is an entry of a mapping.
type Field struct {
	Key, Value *Node
}

// Is reports whether the node is present and of that kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Empty reports whether the node is absent or null.
func (n *Node) Empty() bool { return n == nil || n.Kind == Null }

// Get is the value of a key.
func (n *Node) Get(key string) *Node { return n.Field(key).Value }

// Field is the entry of a key, or a zero Field.
func (n *Node) Field(key string) Field {
	if at := n.find(key); at >= 0 {
		return n.Fields[at]
	}
	return Field{}
}

// Child is what one segment of a JSON Pointer leads to.
func (n *Node) Child(segment string) *Node {
	if at, err := strconv.Atoi(segment); n.Is(List) && err == nil && at >= 0 && at < len(n.Items) {
		return n.Items[at]
	}
	return n.Get(segment)
}

// Entries are the fields of a mapping, in order.
func (n *Node) Entries() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// Keys are the keys of a mapping, in order.
func (n *Node) Keys() []string {
	var keys []string
	for _, field := range n.Entries() {
		keys = append(keys, field.Key.Text)
	}
	return keys
}

// Elements are the items of a list.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Scalar is the text of any scalar but null.
func (n *Node) Scalar() string {
	if n.Empty() {
		return ""
	}
	return n.Text
}

// Float is the value of a number, and else zero.
func (n *Node) Float() float64 {
	if !n.Is(Number) {
		return 0
	}
	value, _ := strconv.ParseFloat(n.literal, 64)
	return value
}

// True reports whether the node is the boolean true.
func (n *Node) True() bool { return n.Is(Bool) && n.literal == "true" }

// Reference is the $ref of a reference object. An unquoted "$ref: #/x" is null, and counts.
func (n *Node) Reference() *Node {
	if ref := n.Get("$ref"); ref.Is(String) || ref.Is(Null) {
		return ref
	}
	return nil
}

// Position is where the node was written.
func (n *Node) Position() contract.Position {
	if n == nil {
		return contract.Position{}
	}
	return n.File.position(n.line, n.column)
}

// Value is the node as encoding/json would give it with UseNumber.
func (n *Node) Value() any {
	switch {
	case n.Empty():
		return nil
	case n.Kind == Bool:
		return n.True()
	case n.Kind == Number:
		return json.Number(n.literal)
	case n.Kind == String:
		return n.Text
	case n.Kind == List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	}
	fields := make(map[string]any, len(n.Fields))
	for _, field := range n.Fields {
		fields[field.Key.Text] = field.Value.Value()
	}
	return fields
}

// JSON is the node with its keys in the order written, or nil if it is absent.
func (n *Node) JSON() json.RawMessage {
	if n == nil {
		return nil
	}
	return n.AppendJSON(nil)
}

// AppendJSON appends what JSON gives.
func (n *Node) AppendJSON(out []byte) []byte {
	switch n.Kind {
	case Null:
		return append(out, "null"...)
	case String:
		return AppendString(out, n.Text)
	case List:
		out = append(out, '[')
		for _, item := range n.Items {
			out = item.AppendJSON(AppendComma(out))
		}
		return append(out, ']')
	case Map:
		out = append(out, '{')
		for _, field := range n.Fields {
			out = field.Value.AppendJSON(AppendKey(out, field.Key.Text))
		}
		return append(out, '}')
	default:
		return append(out, n.literal...)
	}
}

// AppendString appends text as a JSON string.
func AppendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text)
	return append(out, quoted...)
}

// AppendComma appends a comma, unless a list or an object was just opened.
func AppendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '[' || last == '{' {
		return out
	}
	return append(out, ',')
}

// AppendKey starts a member of an open JSON object.
func AppendKey(out []byte, key string) []byte {
	return append(AppendString(AppendComma(out), key), ':')
}

func (n *Node) find(key string) int {
	if n == nil {
		return -1
	}
	if n.index != nil {
		if at, found := n.index[key]; found {
			return at
		}
		return -1
	}
	for at, field := range n.Fields {
		if field.Key.Text == key {
			return at
		}
	}
	return -1
}

// scanLimit is the most fields that are searched one by one.
const scanLimit = 12

func (n *Node) add(field Field) {
	n.Fields = append(n.Fields, field)
	if n.index != nil {
		n.index[field.Key.Text] = len(n.Fields) - 1
	} else if len(n.Fields) > scanLimit {
		n.index = map[string]int{}
		for at, field := range n.Fields {
			n.index[field.Key.Text] = at
		}
	}
}
