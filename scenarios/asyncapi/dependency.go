package asyncapi

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

// mostDependencies bounds those of one operation, each of which adds scenarios.
const mostDependencies = 16

func (l *loader) dependencies(written *tree.Node) (all contract.Dependencies) {
	items := oneOrList(written)
	if len(items) > mostDependencies {
		l.fail(written, fmt.Sprintf("the operation has %d dependencies", len(items)), fmt.Sprintf("list at most %d: those that it retries", mostDependencies))
		return nil
	}
	for _, item := range items {
		node := l.conform(item, "dependency")
		if node == nil {
			continue
		}
		d := l.dependency(node)
		d.Position = withoutSource(item)
		if slices.ContainsFunc(all, func(other contract.Dependency) bool {
			return other.Listener() == d.Listener() || other.Name() == d.Name()
		}) && d.Listener() != "$" {
			l.report(Error, d.Position, "the operation lists dependency "+d.Name()+" twice", "give each its own env and port")
		}
		l.checkShared(d)
		all = append(all, d)
	}
	return all
}

// checkShared holds a dependency to the first that has its stand-in, since the service has one variable for both.
func (l *loader) checkShared(d contract.Dependency) {
	first, found := l.standIns[d.Listener()]
	switch {
	case !found:
		l.standIns[d.Listener()] = d
	case d.Listener() == "$":
	case first.Type != d.Type || first.TLS != d.TLS || first.Env == d.Env && first.Value != d.Value || d.Type == contract.TCP && first.Upstream != d.Upstream:
		l.report(Error, d.Position, fmt.Sprintf("dependency %s is declared differently at %s", d.Name(), first.Position),
			"operations that share a dependency must agree on its type, tls and value, and for tcp on its upstream")
	}
}

func (l *loader) dependency(node *conformed) contract.Dependency {
	d := contract.Dependency{
		Env: node.Get("env").Scalar(), Value: l.template(node.Get("value")),
		Port: int(node.Get("port").Float()), TLS: node.Get("tls").True(), Reject: int(node.Get("reject").Float()),
	}
	if node.faulty("type") {
		return d
	}
	if kind := node.Get("type").Scalar(); among("tcp grpc", kind) {
		d.Type, d.Upstream = contract.Protocol(kind), l.hostAndPort(node.Get("upstream"))
		return d
	}
	if d.Fail = cmp.Or(contract.Breakdown(node.Get("fail").Scalar()), contract.FailWithStatus); d.Fail == contract.FailWithStatus {
		d.FailStatus = cmp.Or(int(node.Get("failStatus").Float()), http.StatusServiceUnavailable)
	}
	if d.Reject != 0 && d.Reject == d.FailStatus {
		l.fail(node.Get("reject"), fmt.Sprintf("status %d is both retried and rejected", d.Reject), "change reject or failStatus")
	}
	if d.Upstream = l.httpURL(node.Get("upstream"), ""); d.Upstream == "" {
		d.Answer = answer(l.conform(node.Get("respond"), "response"))
	}
	for _, item := range l.list(node.Get("answers"), "answers") {
		call := l.conform(item, "answer")
		pattern := call.Get("path").Scalar()
		if _, err := path.Match(pattern, ""); err != nil {
			l.fail(call.Get("path"), "the path is not a valid pattern", `write * for any one segment, and \[ for a bracket`)
		}
		d.SideCalls = append(d.SideCalls, contract.SideCall{Method: strings.ToUpper(call.Get("method").Scalar()), Path: pattern, Answer: answer(call)})
	}
	return d
}

var namesStandIn = regexp.MustCompile(`\{(address|port)\}`)

func (l *loader) template(value *tree.Node) string {
	if value != nil && !namesStandIn.MatchString(value.Text) {
		l.report(Error, withoutSource(value), "the value does not lead the service to the stand-in", "write {address}, or {host} and {port}, where the server's would stand")
	}
	return value.Scalar()
}

func (l *loader) hostAndPort(node *tree.Node) string {
	host, port, _ := net.SplitHostPort(node.Scalar())
	if number, err := strconv.ParseUint(port, 10, 16); node != nil && (err != nil || number == 0 || host == "" || strings.ContainsAny(host, "/@ ")) {
		l.report(Error, withoutSource(node), "this upstream is not a host and a port", "write it as in localhost:5432; the service's URL belongs in value")
	}
	return node.Scalar()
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
