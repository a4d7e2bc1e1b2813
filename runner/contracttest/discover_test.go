package contracttest_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"example.com/contract-test/fixtures/reference"
	"example.com/contract-test/runner/contracttest"
)

const undrafted = `asyncapi: 2.6.0
info: {title: Orders, version: "1"}
channels:
  orders:
    publish:
      message: {contentType: application/json, payload: {type: object}}
      x-contract-test:
        probes:
          - {name: declined, expect: exhausted, payload: {orderId: DECLINE-1, quantity: 1}}
          - {name: good, expect: handled, payload: {orderId: ORD-1, quantity: 1}, headers: {CorrelationId: a}}
`

func TestDiscover(t *testing.T) {
	t.Parallel()
	g, folder := NewWithT(t), t.TempDir()
	options := contracttest.Options{
		Spec: filepath.Join(folder, "api.yaml"),
		Service: func(ctx context.Context, env map[string]string) error {
			return reference.Run(ctx, reference.Config{Brokers: []string{env["KAFKA_BOOTSTRAP_SERVERS"]}, Attempts: 2, Initial: 100 * time.Millisecond})
		},
	}
	g.Expect(os.WriteFile(options.Spec, []byte(undrafted), 0o600)).To(Succeed())

	discovery := contracttest.Discover(t.Context(), options, 0)
	g.Expect(discovery.Err).NotTo(HaveOccurred())
	options.Overlays = []string{filepath.Join(folder, "policy.yaml")}
	g.Expect(os.WriteFile(options.Overlays[0], discovery.Overlay, 0o600)).To(Succeed())
	suite, err := contracttest.Load(t.Context(), options)
	g.Expect(err).NotTo(HaveOccurred())
	drafted := suite.Plan.Operations[0]
	g.Expect(drafted.Retry.Channel.Address).To(Equal("orders.retry"))
	g.Expect(drafted.Retry.Counter.String()).To(Equal("$message.payload#/retryCount"))
	g.Expect(drafted.DeadLetter.Channel.Address).To(Equal("orders.dlq"))
	g.Expect(drafted.Original.String()).To(Equal("$message.payload#/originalMessage"))

	again := contracttest.Discover(t.Context(), options, 0)
	g.Expect(again.ExitCode).To(Equal(2))
	g.Expect(again.Err).To(MatchError(ContainSubstring("already has a retry route")))
}
