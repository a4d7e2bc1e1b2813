package standin_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/internal/standin"
	"example.com/contract-test/scenarios/contract"
)

const patience = 20 * time.Second

var _ = Describe("a stand-in", func() {
	var calls chan standin.Call
	var done chan struct{}
	start := func(dependency contract.Dependency, fail bool) *standin.Server {
		seen, ended := make(chan standin.Call, 10), make(chan struct{}, 10)
		calls, done = seen, ended
		server := must(standin.Start(dependency, nil, func(call standin.Call) standin.Ruling {
			seen <- call
			return standin.Ruling{Fail: fail, Done: func() { ended <- struct{}{} }}
		}))
		DeferCleanup(server.Close)
		return server
	}
	post := func(ctx context.Context, server *standin.Server, body string) (string, error) {
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, server.Value(contract.Dependency{})+"/pay?ref=in-query", strings.NewReader(body)))
		request.Header.Set("Trace", "in-header")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		Expect(response.Close).To(BeTrue(), "a client repeats a failed call on a connection that it has used before")
		return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Kind"), must(io.ReadAll(response.Body))), nil
	}

	It("listens on loopback, gives the canned answer, and shows all that may hold a token", func(ctx SpecContext) {
		server := start(contract.Dependency{Answer: contract.Answer{Status: 201, Headers: map[string]string{"Kind": "canned"}, Body: []byte("paid")}}, false)
		Expect(server.Value(contract.Dependency{})).To(HavePrefix("http://127.0.0.1:"))
		Expect(post(ctx, server, "in-body")).To(Equal("201 canned paid"))
		call := <-calls
		Expect(call.Request).To(Equal("POST /pay"))
		Expect(string(call.Text)).To(And(ContainSubstring("in-body"), ContainSubstring("in-query"), ContainSubstring("in-header")))
		Eventually(done, patience).Should(Receive())
	})

	It("fails with a status", func(ctx SpecContext) {
		Expect(post(ctx, start(contract.Dependency{Fail: contract.FailWithStatus, FailStatus: 429}, true), "")).To(HavePrefix("429 "))
	})

	It("answers a side call by its method and path, and asks about no such call", func(ctx SpecContext) {
		side := func(method, path string) contract.Dependency {
			return contract.Dependency{Fail: contract.FailWithStatus, FailStatus: 503, SideCalls: []contract.SideCall{{Method: method, Path: path, Status: 202}}}
		}
		Expect(post(ctx, start(side("GET", "/pay"), true), "")).To(HavePrefix("503 "))
		Expect(post(ctx, start(side("", "/pay/*"), true), "")).To(HavePrefix("503 "))
		Expect(post(ctx, start(side("POST", "/*"), true), "")).To(HavePrefix("202 "))
		Expect(calls).To(BeEmpty())
	})

	It("fails with a reset", func(ctx SpecContext) {
		Expect(post(ctx, start(contract.Dependency{Fail: contract.FailWithReset}, true), "")).Error().To(HaveOccurred())
		Expect(calls).To(HaveLen(1))
		Eventually(done, patience).Should(Receive())
	})

	It("hangs until the client gives up", func(ctx SpecContext) {
		server := start(contract.Dependency{Fail: contract.FailWithHang}, true)
		impatient, giveUp := context.WithCancel(ctx)
		defer giveUp()
		failed := make(chan error, 1)
		go func() {
			defer GinkgoRecover()
			_, err := post(impatient, server, "body")
			failed <- err
		}()
		Eventually(calls, patience).Should(Receive())
		Consistently(done).ShouldNot(Receive())
		giveUp()
		Eventually(failed, patience).Should(Receive(MatchError(context.Canceled)))
		Eventually(done, patience).Should(Receive())
	})

	It("passes a whole call to the upstream, unless it is to fail", func(ctx SpecContext) {
		reached := make(chan struct{}, 2)
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			reached <- struct{}{}
			size, _ := io.Copy(io.Discard, request.Body)
			w.Header().Set("Kind", "real")
			fmt.Fprintln(w, request.RequestURI, request.Header.Get("Trace"), size)
		}))
		defer upstream.Close()
		dependency := contract.Dependency{Upstream: upstream.URL + "/v1", Fail: contract.FailWithStatus, FailStatus: 503}
		Expect(post(ctx, start(dependency, false), strings.Repeat("x", 3_000_000))).To(Equal("200 real /v1/pay?ref=in-query in-header 3000000\n"))
		Expect(post(ctx, start(dependency, true), "")).To(HavePrefix("503 "))
		Expect(reached).To(HaveLen(1))
	})

	It("says so when its port is taken", func() {
		taken := must(net.Listen("tcp", "127.0.0.1:0"))
		defer taken.Close()
		Expect(standin.Start(contract.Dependency{Port: taken.Addr().(*net.TCPAddr).Port}, nil, nil)).Error().To(MatchError(ContainSubstring("cannot listen")))
	})
})
