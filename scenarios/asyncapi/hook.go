package asyncapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

func (l *loader) hooks(written *tree.Node) []contract.Hook {
	var hooks []contract.Hook
	for _, item := range oneOrList(written) {
		hook := contract.Hook{Command: item.Scalar(), Position: withoutSource(item)}
		if !item.Is(tree.String) || item.Text == "" {
			node := l.conform(item, "hook")
			hook.Command, hook.Wait, hook.Timeout = node.Get("command").Scalar(), l.duration(node, "wait"), l.positiveDuration(node, "timeout")
			if call := l.conform(node.Get("http"), "httpCall"); call != nil {
				hook.HTTP = &contract.HTTPCall{
					Method:  strings.ToUpper(cmp.Or(call.Get("method").Scalar(), http.MethodGet)),
					URL:     l.httpURL(call.Get("url"), ""),
					Headers: headerTexts(call.Get("headers")),
					Body:    call.Get("body").JSON(),
					Status:  int(call.Get("status").Float()),
				}
			}
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

func oneOrList(written *tree.Node) []*tree.Node {
	if written != nil && written.Kind != tree.List {
		return []*tree.Node{written}
	}
	return written.Elements()
}

// withoutSource is for lines that may hold credentials, since positions end up in reports.
func withoutSource(node *tree.Node) contract.Position {
	position := node.Position()
	position.Source = ""
	return position
}

func (l *loader) httpURL(base *tree.Node, path string) string {
	if base == nil {
		return ""
	}
	text := base.Scalar()
	if path != "" {
		text = strings.TrimSuffix(text, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	if parsed, err := url.Parse(text); err != nil || !among("http https", parsed.Scheme) || parsed.Host == "" {
		l.fail(base, "this is not an http or https URL", "write it in full, such as http://localhost:8080/orders")
	}
	return text
}

func headerTexts(node *tree.Node) map[string]string {
	if len(node.Entries()) == 0 {
		return nil
	}
	headers := map[string]string{}
	for _, field := range node.Fields {
		headers[field.Key.Text] = field.Value.Scalar()
	}
	return headers
}
