package standin

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"time"

	"example.com/contract-test/scenarios/contract"
)

const (
	// searchedBody is how much of a request's body is searched for a token.
	searchedBody = 1 << 20
	// longestHang ends a hang for a client that has no timeout.
	longestHang = time.Minute
	onPurpose   = "failed on purpose by contract-test"
)

type httpHandler struct {
	dependency contract.Dependency
	rule       func(Call) Ruling
}

func (h httpHandler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	for _, side := range h.dependency.SideCalls {
		if fits, _ := path.Match(side.Path, request.URL.Path); fits && cmp.Or(side.Method, request.Method) == request.Method {
			// Closing a connection with bytes unread would reset it.
			_, _ = io.Copy(io.Discard, request.Body)
			write(w, side.Answer)
			return
		}
	}
	ruling := h.rule(callOf(request, func(body io.Reader) { _, _ = io.Copy(io.Discard, body) }))
	defer ruling.done()
	switch dependency := cmp.Or(ruling.Dependency, &h.dependency); {
	case ruling.Fail && ruling.Reject:
		http.Error(w, onPurpose, dependency.Reject)
	case ruling.Fail:
		fail(w, request, dependency)
	case dependency.Upstream != "":
		pass(w, request, dependency.Upstream, nil)
	default:
		write(w, dependency.Answer)
	}
}

// callOf searches as much of the body as read takes, and leaves the body whole.
func callOf(request *http.Request, read func(body io.Reader)) Call {
	call := Call{Began: time.Now(), Request: request.Method + " " + request.URL.Path}
	var body bytes.Buffer
	read(io.TeeReader(io.LimitReader(request.Body, searchedBody), &body))
	call.Text = fmt.Appendf(bytes.Clone(body.Bytes()), "\n%s\n%v", request.RequestURI, request.Header)
	request.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&body, request.Body), request.Body}
	return call
}

func write(w http.ResponseWriter, answer contract.Answer) {
	// Many clients decode only what is declared to be JSON.
	if json.Valid(answer.Body) {
		w.Header().Set("Content-Type", "application/json")
	}
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body)
}

func fail(w http.ResponseWriter, request *http.Request, dependency *contract.Dependency) {
	if dependency.Fail == contract.FailWithStatus {
		http.Error(w, onPurpose, dependency.FailStatus)
		return
	}
	if dependency.Fail == contract.FailWithHang {
		select {
		case <-request.Context().Done():
		case <-time.After(longestHang):
		}
	}
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		if secure, is := connection.(*tls.Conn); is {
			connection = secure.NetConn()
		}
		_ = connection.(*net.TCPConn).SetLinger(0)
		_ = connection.Close()
	}
}

func pass(w http.ResponseWriter, request *http.Request, upstream string, transport http.RoundTripper) {
	target, err := url.Parse(upstream)
	if err != nil {
		http.Error(w, "the upstream is not a URL", http.StatusBadGateway)
		return
	}
	proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: silent}
	proxy.ServeHTTP(w, request)
}
