package asyncapi

import (
	"cmp"
	"encoding/json"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
)

func (l *loader) avroSource(node *tree.Node) string {
	if node.Is(tree.String) && json.Valid([]byte(node.Text)) {
		return node.Text
	}
	writer := avroWriter{loader: l, names: map[*tree.Node]string{}}
	writer.write(node, "", 0)
	if writer.overflowed {
		l.fail(node, "the Avro schema refers to itself without a name, or is too large once its references are written out",
			"refer to a recursive type by its name")
	}
	l.bundled += len(writer.out)
	return string(writer.out)
}

// avroWriter inlines references. Avro defines a named type once and then goes by its name.
type avroWriter struct {
	*loader
	out        []byte
	names      map[*tree.Node]string
	overflowed bool
}

func (w *avroWriter) write(written *tree.Node, namespace string, depth int) {
	node := w.resolve(written)
	if isMultiFormat(node) {
		node = w.resolve(node.Get("schema"))
	}
	w.overflowed = w.overflowed || depth > tree.MaxDepth || len(w.out) > maxFileSize || w.bundled > maxBundled
	switch {
	case w.overflowed:
	case node.Empty():
		// In YAML the type "null" is easily left unquoted.
		w.out = append(w.out, `"null"`...)
	case w.names[node] != "":
		w.out = tree.AppendString(w.out, w.names[node])
	case node.Is(tree.List):
		w.out = append(w.out, '[')
		for _, item := range node.Items {
			w.out = tree.AppendComma(w.out)
			w.write(item, namespace, depth+1)
		}
		w.out = append(w.out, ']')
	case node.Is(tree.Map):
		w.writeObject(node, namespace, depth)
	default:
		w.out = node.AppendJSON(w.out)
	}
}

func (w *avroWriter) writeObject(node *tree.Node, namespace string, depth int) {
	if name := node.Get("name").Scalar(); name != "" && among("record error enum fixed", node.Get("type").Scalar()) {
		if dot := strings.LastIndex(name, "."); dot >= 0 {
			namespace, name = name[:dot], name[dot+1:]
		} else {
			namespace = cmp.Or(node.Get("namespace").Scalar(), namespace)
		}
		w.names[node] = strings.TrimPrefix(namespace+"."+name, ".")
	}
	w.out = append(w.out, '{')
	for _, field := range node.Fields {
		if w.out = tree.AppendKey(w.out, field.Key.Text); among("type fields items values", field.Key.Text) {
			w.write(field.Value, namespace, depth+1)
		} else {
			w.out = field.Value.AppendJSON(w.out)
		}
	}
	w.out = append(w.out, '}')
}
