package standin_test

import (
	"bytes"
	"io"
	"net"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/standin"
	"example.com/contract-test/scenarios/contract"
)

// upstream serves each connection on loopback, and gives its address.
func upstream(serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	DeferCleanup(listener.Close)
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				defer connection.Close()
				serve(connection)
			}()
		}
	}()
	return listener.Addr().String()
}

func relayed(to string, rule func(standin.Call) standin.Ruling) *net.TCPConn {
	server := must(standin.Start(contract.Dependency{Type: contract.TCP, Upstream: to}, nil, rule))
	DeferCleanup(server.Close)
	client := must(net.Dial("tcp", server.Address)).(*net.TCPConn)
	DeferCleanup(func() { _ = client.Close() })
	return client
}

var _ = Describe("a relay", func() {
	var calls chan standin.Call
	cutting := func(call standin.Call) standin.Ruling {
		call.Text = bytes.Clone(call.Text)
		calls <- call
		return standin.Ruling{Fail: bytes.Contains(call.Text, []byte("poison"))}
	}
	send := func(client net.Conn, text string) (call standin.Call) {
		must(io.WriteString(client, text))
		Eventually(calls, patience).Should(Receive(&call))
		return call
	}
	answerAtTheEnd := func(connection net.Conn) {
		got, _ := io.ReadAll(connection)
		_, _ = connection.Write(got)
	}
	BeforeEach(func() { calls = make(chan standin.Call, 10) })

	It("finds a text across reads, passes no more on, and still gives what the server owed", func() {
		client := relayed(upstream(answerAtTheEnd), cutting)
		Expect(send(client, "first poi")).To(And(HaveField("Old", 0), HaveField("Request", history.PlainLink)))
		Expect(send(client, "son second")).To(And(HaveField("Old", 9), HaveField("Doomed", false)))
		Expect(io.ReadAll(client)).To(BeEquivalentTo("first poi"))
		Expect(send(client, "third").Doomed).To(BeTrue())
	})

	It("cuts a connection whose server stays silent", func(ctx SpecContext) {
		client := relayed(upstream(func(net.Conn) { <-ctx.Done() }), cutting)
		send(client, "poison")
		Expect(io.ReadAll(client)).To(BeEmpty())
	}, SpecTimeout(patience))

	It("notices TLS that follows a greeting", func() {
		client := relayed(upstream(answerAtTheEnd), cutting)
		send(client, "may I use TLS?")
		send(client, "\x16\x03\x01 hello")
		Expect(send(client, "secret").Request).To(Equal(history.EncryptedLink))
	})

	It("passes any amount both ways in a fixed buffer", func() {
		const size = 256 << 20
		chunk := []byte(strings.Repeat("x", 1<<20))
		client := relayed(upstream(func(c net.Conn) { _, _ = io.Copy(c, c) }), func(standin.Call) standin.Ruling { return standin.Ruling{} })
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		go func() {
			for range size / len(chunk) {
				_, _ = client.Write(chunk)
			}
			_ = client.CloseWrite()
		}()
		Expect(io.Copy(io.Discard, client)).To(BeEquivalentTo(size))
		runtime.ReadMemStats(&after)
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 1<<20))
	})

	It("says so when its upstream is not there", func(ctx SpecContext) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		Expect(standin.Reach(ctx, listener.Addr().String())).To(Succeed())
		Expect(listener.Close()).To(Succeed())
		Expect(standin.Reach(ctx, listener.Addr().String())).To(MatchError(ContainSubstring("cannot be reached")))
	})
})
