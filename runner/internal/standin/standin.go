// Package standin is an HTTP listener that takes the place of something the service calls, and
// fails the calls that it is told to.
package standin

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"example.com/contract-test/scenarios/contract"
)

const (
	// searchedBody is how much of a request's body is searched for a token.
	searchedBody = 1 << 20
	// longestHang ends a hang for a client that has no timeout.
	longestHang = time.Minute
)

// Call is a request as it arrived.
type Call struct {
	Began time.Time
	// Request is the method and path. Text is all that may hold a token.
	Request string
	Text    []byte
}

// Ruling is what to do with a call.
type Ruling struct {
	Dependency *contract.Dependency
	Fail       bool
	// Done, if set, is called when the service has its answer or has given up.
	Done func()
}

// Server is a running stand-in.
type Server struct {
	URL    string
	server *http.Server
}

// Start listens on a loopback port, or on any free one for zero. Rule is asked about each call.
func Start(port int, rule func(Call) Ruling) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, fmt.Errorf("the dependency's stand-in cannot listen: %w", err)
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: longestHang, Handler: handler(rule)}
	// Clients silently repeat a call that fails on a connection used before, which would read as a retry.
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	return &Server{URL: "http://" + listener.Addr().String(), server: server}, nil
}

// Close drops every connection.
func (s *Server) Close() error { return s.server.Close() }

type handler func(Call) Ruling

func (rule handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	call := Call{Began: time.Now(), Request: request.Method + " " + request.URL.Path}
	body, _ := io.ReadAll(io.LimitReader(request.Body, searchedBody))
	request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), request.Body))
	call.Text = fmt.Appendf(body[:len(body):len(body)], "\n%s\n%v", request.RequestURI, request.Header)
	ruling := rule(call)
	if ruling.Done != nil {
		defer ruling.Done()
	}
	switch dependency := ruling.Dependency; {
	case ruling.Fail:
		fail(w, request, dependency)
	case dependency.Upstream != "":
		pass(w, request, dependency.Upstream)
	default:
		for name, value := range dependency.Answer.Headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(dependency.Answer.Status)
		_, _ = w.Write(dependency.Answer.Body)
	}
}

func fail(w http.ResponseWriter, request *http.Request, dependency *contract.Dependency) {
	if dependency.Fail == contract.FailWithStatus {
		http.Error(w, "failed on purpose by contract-test", dependency.FailStatus)
		return
	}
	if dependency.Fail == contract.FailWithHang {
		select {
		case <-request.Context().Done():
		case <-time.After(longestHang):
		}
	}
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = connection.(*net.TCPConn).SetLinger(0)
		_ = connection.Close()
	}
}

func pass(w http.ResponseWriter, request *http.Request, upstream string) {
	target, err := url.Parse(upstream)
	if err != nil {
		http.Error(w, "the upstream is not a URL", http.StatusBadGateway)
		return
	}
	proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ErrorLog: log.New(io.Discard, "", 0)}
	proxy.ServeHTTP(w, request)
}
