package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// jsonParser places the tokens of JSON that is known to be valid.
type jsonParser struct {
	file    *File
	decoder *json.Decoder
	// The last place found. Columns are counted on from it, since one line may be the whole file.
	offset, line, column int
}

func parseJSON(file *File, data []byte) *Node {
	parser := jsonParser{file: file, decoder: json.NewDecoder(bytes.NewReader(data))}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		parser.moveTo(max(int(syntax.Offset)-1, 0))
		if strings.Contains(syntax.Error(), "max depth") {
			file.reportDepth(parser.line, parser.column)
		} else {
			file.report(parser.line, parser.column, "this is not valid JSON: "+syntax.Error(),
				"correct it; JSON has double quotes only, no comments and no comma after the last item")
		}
		return nil
	}
	parser.decoder.UseNumber()
	return parser.value(0)
}

func (p *jsonParser) moveTo(offset int) {
	if line := p.file.lineAt(offset); line != p.line {
		p.line, p.offset, p.column = line, p.file.lineStarts[line-1], 1
	}
	p.column += utf8.RuneCountInString(p.file.text[p.offset:offset])
	p.offset = offset
}

func (p *jsonParser) value(depth int) *Node {
	rest := strings.TrimLeft(p.file.text[p.decoder.InputOffset():], " \t\r\n,:")
	p.moveTo(len(p.file.text) - len(rest))
	if depth > MaxDepth {
		p.file.reportDepth(p.line, p.column)
		return nil
	}
	if !p.file.fits(1) {
		return nil
	}
	p.file.budget.values++
	node := &Node{File: p.file, line: p.line, column: p.column}
	token, _ := p.decoder.Token()
	switch token := token.(type) {
	case nil:
		node.Text = "null"
	case bool:
		node.Kind, node.Text, node.literal = Bool, strconv.FormatBool(token), strconv.FormatBool(token)
	case json.Number:
		node.Kind, node.Text, node.literal = Number, string(token), string(token)
	case string:
		node.Kind, node.Text = String, token
	case json.Delim:
		node.Kind = List
		if token == '{' {
			node.Kind = Map
		}
		return p.members(node, depth+1)
	}
	return node
}

func (p *jsonParser) members(node *Node, depth int) *Node {
	for p.decoder.More() {
		member := p.value(depth)
		if member == nil {
			return nil
		}
		if node.Kind == List {
			node.Items = append(node.Items, member)
			continue
		}
		value := p.value(depth)
		if value == nil {
			return nil
		}
		p.file.set(node, member, value)
	}
	_, _ = p.decoder.Token()
	return node
}
