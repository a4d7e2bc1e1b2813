package hooks_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/scenarios/contract"
)

var trial = hooks.Trial{Token: "t-1", Redact: strings.NewReplacer("hunter2", "****").Replace}

func equals(field, value string, advisory bool) contract.Match {
	return contract.Match{Location: contract.Location{Part: contract.InPayload, Path: []string{field}}, Equals: []byte(value), Advisory: advisory}
}

var _ = Describe("HTTP calls", func() {
	var url string
	var served atomic.Int32
	serve := func(handler http.HandlerFunc) {
		server := httptest.NewServer(handler)
		DeferCleanup(server.Close)
		url = server.URL
	}
	hook := func(call contract.HTTPCall, timeout time.Duration) []contract.Hook {
		call.URL = url + call.URL
		return []contract.Hook{{HTTP: &call, Timeout: timeout}}
	}

	BeforeEach(func() {
		served.Store(0)
		serve(func(w http.ResponseWriter, request *http.Request) {
			if request.URL.Path == "/missing" {
				w.WriteHeader(http.StatusNotFound)
			}
			body, _ := io.ReadAll(request.Body)
			fmt.Fprintf(w, `{"call":%d,"request":"%s %s %s %s"}`, served.Add(1), request.Method, request.Header.Get("Content-Type"), request.Header.Get("Tenant"), body)
		})
	})

	DescribeTable("are held to their status and matches", func(ctx SpecContext, call contract.HTTPCall, want ...history.HookFailure) {
		Expect(trial.Before(ctx, hook(call, 0))).To(HaveExactElements(want))
	},
		Entry("all that is stated is sent", contract.HTTPCall{
			Method: "PUT", Body: []byte("7"), Headers: map[string]string{"Tenant": "a"},
			Matches: []contract.Match{equals("request", `"PUT application/json a 7"`, false)},
		}),
		Entry("the token is filled in", contract.HTTPCall{
			Method: "PUT", Body: []byte("{token}"), Headers: map[string]string{"Tenant": "{token}"},
			Matches: []contract.Match{equals("request", `"PUT application/json t-1 t-1"`, false)},
		}),
		Entry("a stated status", contract.HTTPCall{Method: "GET", URL: "/missing", Status: 404}),
		Entry("not 2xx", contract.HTTPCall{Method: "GET", URL: "/missing"}, history.HookFailure{Mismatch: true, Detail: "status 404"}),
		Entry("another 2xx", contract.HTTPCall{Method: "GET", Status: 204}, history.HookFailure{Mismatch: true, Detail: "status 200"}),
		Entry("an advisory match", contract.HTTPCall{Method: "GET", Matches: []contract.Match{equals("call", "2", true)}},
			history.HookFailure{Mismatch: true, Advisory: true, Detail: "/call is not 2"}),
		Entry("a binding match behind it", contract.HTTPCall{Method: "GET", Matches: []contract.Match{equals("call", "2", true), equals("key", `"hunter2"`, false)}},
			history.HookFailure{Mismatch: true, Detail: `/key is not "****"`}),
	)

	It("repeat a read until the effect shows, and never a write", func(ctx SpecContext) {
		second := []contract.Match{equals("call", "2", false)}
		Expect(trial.After(ctx, hook(contract.HTTPCall{Method: "GET", Matches: second}, time.Minute))).To(BeEmpty())
		Expect(trial.After(ctx, hook(contract.HTTPCall{Method: "POST", Matches: second}, time.Minute))).To(HaveExactElements(HaveField("Mismatch", true)))
		Expect(served.Load()).To(BeEquivalentTo(3))
	})

	It("end at their timeout, which is no mismatch and shows no URL", func(ctx SpecContext) {
		serve(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		failures := trial.After(ctx, hook(contract.HTTPCall{Method: "GET", URL: "/?key=private"}, 50*time.Millisecond))
		Expect(failures).To(HaveExactElements(history.HookFailure{After: true, Detail: "it did not end within 50ms"}))
	})
})
