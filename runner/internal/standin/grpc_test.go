package standin_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/internal/standin"
	"example.com/contract-test/scenarios/contract"
)

var _ = Describe("a gRPC stand-in", func() {
	start := func(upstream string) string {
		server := must(standin.Start(contract.Dependency{Type: contract.GRPC, Upstream: upstream}, nil, func(call standin.Call) standin.Ruling {
			return standin.Ruling{Fail: strings.Contains(string(call.Text), "poison"+upstream)}
		}))
		DeferCleanup(server.Close)
		return server.Value(contract.Dependency{Type: contract.GRPC})
	}
	// invoke keeps its stream open, as a client does that awaits an answer before it sends more.
	invoke := func(ctx context.Context, address, method, message string) string {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		body, stream := io.Pipe()
		defer stream.Close()
		go func() { _, _ = fmt.Fprintf(stream, "\x00\x00\x00\x00%c%s", len(message), message) }()
		response := must(transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+method, body))))
		defer response.Body.Close()
		answer := must(io.ReadAll(response.Body))
		return fmt.Sprintf("%x header %q trailer %q", answer, response.Header.Get("Grpc-Status"), response.Trailer.Get("Grpc-Status"))
	}

	DescribeTable("answers the same alone and in front of another", func(ctx SpecContext, method, message, want string) {
		server := start("")
		Expect(invoke(ctx, server, method, message)).To(Equal(want))
		Expect(invoke(ctx, start(server), method, message)).To(Equal(want))
	},
		Entry("with an empty message", SpecTimeout(patience), "/shop.Payments/Charge", "order", `0000000000 header "" trailer "0"`),
		Entry("with UNAVAILABLE", SpecTimeout(patience), "/shop.Payments/Charge", "poison", ` header "14" trailer ""`),
		Entry("a health check", SpecTimeout(patience), "/grpc.health.v1.Health/Check", "poison", `00000000020801 header "" trailer "0"`),
	)
})
