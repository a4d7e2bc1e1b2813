package standin

import (
	"cmp"
	"encoding/binary"
	"io"
	"net/http"
	"strings"

	"example.com/contract-test/scenarios/contract"
)

// Each gRPC message follows a byte that says whether it is compressed, and four with its length.
const (
	frameHeader   = 5
	emptyMessage  = "\x00\x00\x00\x00\x00"
	statusServing = "\x00\x00\x00\x00\x02\x08\x01"
	healthService = "/grpc.health.v1.Health/"

	codeOK, codeUnavailable = "0", "14"
)

type grpcHandler struct {
	dependency contract.Dependency
	rule       func(Call) Ruling
	transport  *http.Transport
}

func newGRPC(dependency contract.Dependency, rule func(Call) Ruling) grpcHandler {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	return grpcHandler{dependency, rule, transport}
}

func (h grpcHandler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var ruling Ruling
	message := statusServing
	if !strings.HasPrefix(request.URL.Path, healthService) {
		ruling, message = h.rule(callOf(request, readFirstMessage)), emptyMessage
	}
	defer ruling.done()
	switch dependency := cmp.Or(ruling.Dependency, &h.dependency); {
	case ruling.Fail:
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", codeUnavailable)
		w.Header().Set("Grpc-Message", onPurpose)
	case dependency.Upstream != "" && dependency.TLS:
		pass(w, request, "https://"+dependency.Upstream, stream{h.transport, request.Body})
	case dependency.Upstream != "":
		pass(w, request, "http://"+dependency.Upstream, stream{h.transport, request.Body})
	default:
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", codeOK)
		_, _ = io.WriteString(w, message)
	}
}

// stream lets the transport close a request's body, which the proxy would not: a server may end a call whose client is still sending.
type stream struct {
	transport http.RoundTripper
	body      io.ReadCloser
}

func (s stream) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.WithContext(request.Context())
	request.Body = s.body
	return s.transport.RoundTrip(request)
}

// readFirstMessage does not wait for more, since a client that streams may first await an answer.
func readFirstMessage(body io.Reader) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(body, header[:]); err == nil {
		_, _ = io.CopyN(io.Discard, body, int64(binary.BigEndian.Uint32(header[1:])))
	}
}
