package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"example.com/contract-test/scenarios/payload"
)

// Embedded is a registry in memory. It does not check that versions are compatible.
type Embedded struct {
	store  *srfake.Registry
	server *http.Server
	url    string
	called atomic.Bool
}

// Start serves an empty registry on a port of the loopback interface; 0 picks a free one.
func Start(port int) (*Embedded, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, fmt.Errorf("cannot start the embedded schema registry: %w", err)
	}
	e := &Embedded{store: srfake.NewRegistry(), url: "http://" + listener.Addr().String()}
	e.server = &http.Server{Handler: http.HandlerFunc(e.serve), ReadHeaderTimeout: requestTimeout}
	go func() { _ = e.server.Serve(listener) }() // it ends with Close
	return e, nil
}

// URL is where clients reach the registry.
func (e *Embedded) URL() string { return e.url }

// Called reports whether anyone but a Client has asked about a schema or a subject.
func (e *Embedded) Called() bool { return e.called.Load() }

// Close stops the registry and drops its connections.
func (e *Embedded) Close() error { return e.server.Close() }

// aboutSchemas leaves out the requests of another vendor's client, which get no answer here.
var aboutSchemas = regexp.MustCompile(`^/+(schemas|subjects|contexts)\b`)

// serve adds what the store leaves out of its answers.
func (e *Embedded) serve(w http.ResponseWriter, request *http.Request) {
	if request.UserAgent() != userAgent && aboutSchemas.MatchString(request.URL.Path) {
		e.called.Store(true)
	}
	answer := e.ask(request)
	body, err := answer.Body.Bytes(), error(nil)
	switch {
	case answer.Code != http.StatusOK:
	case request.Method == http.MethodPost && registering.MatchString(request.URL.EscapedPath()):
		body, err = e.withGUID(request, body)
	case request.URL.Query().Get("format") == "serialized":
		body, err = e.serialized(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body) // a client that has left needs no answer
}

func (e *Embedded) ask(request *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	e.store.Handler().ServeHTTP(answer, request)
	return answer
}

var registering = regexp.MustCompile(`^(/contexts/[^/]+)?/subjects/([^/]+)/versions$`)

// withGUID adds to the id of a schema that was registered its GUID, which serializers put in headers.
func (e *Embedded) withGUID(request *http.Request, body []byte) ([]byte, error) {
	var registered struct {
		ID   int    `json:"id"`
		GUID string `json:"guid"`
	}
	if err := json.Unmarshal(body, &registered); err != nil {
		return nil, err
	}
	path := registering.FindStringSubmatch(request.URL.EscapedPath())
	subject, _ := url.PathUnescape(path[2]) // the store has read it
	target := fmt.Sprintf("%s/schemas/ids/%d?subject=%s", path[1], registered.ID, url.QueryEscape(subject))
	if err := json.Unmarshal(e.ask(httptest.NewRequest(http.MethodGet, target, nil)).Body.Bytes(), &registered); err != nil {
		return nil, err
	}
	return json.Marshal(registered)
}

// serialized gives a Protobuf schema as a file descriptor, for clients with no .proto parser. It changes no other answer.
func (e *Embedded) serialized(body []byte) ([]byte, error) {
	var found sr.SubjectSchema
	if isSchema := json.Unmarshal(body, &found) == nil; !isSchema || found.Type != sr.TypeProtobuf {
		return body, nil
	}
	schema, err := bundle(found.Schema, func(reference sr.SchemaReference) (sr.SubjectSchema, error) {
		imported, _ := e.store.GetSchema(reference.Subject, reference.Version) // the store keeps what is referred to
		return imported, nil
	})
	if err != nil {
		return nil, err
	}
	if found.Schema.Schema, err = payload.SerializedProtobuf(schema); err != nil {
		return nil, err
	}
	return json.Marshal(found)
}
