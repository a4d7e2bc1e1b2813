package discover_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/runner/discover"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/asyncapi"
	"example.com/contract-test/scenarios/contract"
)

const (
	version3 = `{"asyncapi": "3.0.0", "info": {"title": "t", "version": "1"},
		"channels": {"in": {"address": "orders"}, "a/b %%": {"address": "orders.dlq"}, "orders.retry": {"address": "other"}},
		"operations": {%s: {"action": "receive", "channel": {"$ref": "#/channels/in"}}}}`
	version2 = `{"asyncapi": "2.6.0", "info": {"title": "t", "version": "1"},
		"channels": {"orders": {"publish": {"operationId": %s, "message": {}}}, "orders.retry": {"bindings": {"kafka": {"topic": "other"}}}}}`
)

var _ = Describe("Overlay", func() {
	for version, document := range map[int]string{2: version2, 3: version3} {
		for _, name := range []string{"processOrder", "true", "1e3", "<<", "a: b #c\nasyncapi: 9\u2028x: y\x1b[31m"} {
			It(fmt.Sprintf("gives AsyncAPI %d the drafted policy, with the name %q as text", version, name), func(ctx context.Context) {
				spec, patch := filepath.Join(GinkgoT().TempDir(), "api.json"), filepath.Join(GinkgoT().TempDir(), "policy.yaml")
				quoted, _ := json.Marshal(name)
				Expect(os.WriteFile(spec, fmt.Appendf(nil, document, quoted), 0o600)).To(Succeed())
				bare, diagnostics := asyncapi.Load(ctx, spec, asyncapi.Options{})
				Expect(diagnostics).To(BeEmpty())

				e := evidence()
				e.Operation.Operation = bare.Operations[0]
				t := send(e, "declined")
				for k, at := range []float64{0, 0.5, 1.5, 3.5} {
					t.record([]string{"orders.retry", "007"}[min(k, 1)], at, fmt.Sprintf(`{"body":%s,"attempt":%d,%s:"secret"}`, order, k+1, quoted))
				}
				t.record("orders.dlq", 6.5, `{"body":`+order+`}`)
				text, err := discover.Overlay(&scenarios.Plan{Channels: bare.Channels, Overlays: []string{name}}, []discover.Draft{discover.Infer(e)}, nil)
				Expect(err).NotTo(HaveOccurred())
				Expect(string(text)).To(And(ContainSubstring("# Seen: "), Not(ContainSubstring("secret")), Not(ContainSubstring("\x1b"))))
				Expect(os.WriteFile(patch, text, 0o600)).To(Succeed())

				drafted, diagnostics := asyncapi.Load(ctx, spec, asyncapi.Options{Overlays: []string{patch}})
				Expect(diagnostics).To(BeEmpty(), string(text))
				operation := drafted.Operations[0]
				retry := operation.Retry
				Expect(operation.Name).To(Equal(name))
				Expect(stated(discover.Draft{Shape: retry.Shapes[0], Retries: retry.MaxAttempts, Backoff: retry.Backoff})).
					To(Equal("publish-then-wait 4 exponential 500ms x2 cap 3s"))
				Expect([]string{retry.Channel.Address, retry.Address(4), operation.DeadLetter.Channel.Address}).To(Equal([]string{"orders.retry", "007", "orders.dlq"}))
				Expect([]string{retry.Counter.String(), operation.Original.String()}).To(Equal([]string{"$message.payload#/attempt", "$message.payload#/body"}))
				Expect(retry.Messages).To(HaveExactElements(HaveField("Payload.Source", ContainSubstring(`"attempt"`))))
				Expect(drafted.Channels).To(ContainElement(contract.Channel{Name: "orders.retry", Address: "other"}))
			})
		}
	}
})
