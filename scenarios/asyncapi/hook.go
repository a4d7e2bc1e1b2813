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
	items := written.Elements()
	if written != nil && written.Kind != tree.List {
		items = []*tree.Node{written}
	}
	var hooks []contract.Hook
	for _, item := range items {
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

func (l *loader) dependency(written *tree.Node) *contract.Dependency {
	node := l.conform(written, "dependency")
	if node == nil {
		return nil
	}
	dependency := &contract.Dependency{
		Env:      node.Get("env").Scalar(),
		Port:     int(node.Get("port").Float()),
		Upstream: l.httpURL(node.Get("upstream"), ""),
		Fail:     cmp.Or(contract.Breakdown(node.Get("fail").Scalar()), contract.FailWithStatus),
		Position: withoutSource(written),
	}
	if dependency.Fail == contract.FailWithStatus {
		dependency.FailStatus = cmp.Or(int(node.Get("failStatus").Float()), http.StatusServiceUnavailable)
	}
	if dependency.Upstream == "" {
		dependency.Answer = answer(l.conform(node.Get("respond"), "response"))
	}
	return dependency
}

func answer(node *conformed) contract.Answer {
	answer := contract.Answer{Status: cmp.Or(int(node.Get("status").Float()), http.StatusOK), Headers: headerTexts(node.Get("headers")), Body: []byte("{}")}
	if body := node.Get("body"); body.Is(tree.String) {
		answer.Body = []byte(body.Text)
	} else if body != nil {
		answer.Body = body.JSON()
	}
	return answer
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
