package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"example.com/contract-test/scenarios/payload"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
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

// Called reports whether anyone but a Client has made a request.
func (e *Embedded) Called() bool { return e.called.Load() }

// Close stops the registry and drops its connections.
func (e *Embedded) Close() error { return e.server.Close() }

// serve adds format=serialized, by which clients with no .proto parser ask for a file descriptor.
func (e *Embedded) serve(w http.ResponseWriter, request *http.Request) {
	if request.UserAgent() != userAgent {
		e.called.Store(true)
	}
	if request.URL.Query().Get("format") != "serialized" {
		e.store.Handler().ServeHTTP(w, request)
		return
	}
	answer := httptest.NewRecorder()
	e.store.Handler().ServeHTTP(answer, request)
	body, err := e.serialized(answer.Body.Bytes())
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body) // a client that has left needs no answer
}

// serialized changes only an answer that holds a Protobuf schema.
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
