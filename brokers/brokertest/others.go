package brokertest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2" //nolint:revive // this package is test code
	. "github.com/onsi/gomega"    //nolint:revive // this package is test code

	"example.com/contract-test/brokers"
	"example.com/contract-test/scenarios/contract"
)

func (b *bench) others() {
	It("is not at risk on an unused channel of a broker on this machine", func(ctx context.Context) {
		b.publish(ctx, b.channel, Own("from an earlier run"))
		exposures, err := b.broker.Exposure(ctx, []contract.Channel{b.channel, b.newChannel()})
		Expect(exposures[b.channel.Address], err).To(BeZero())
	})

	// A broker learns of SIGKILL as of a line that is cut: nothing is put back or removed in good order.
	DescribeTable("stays as it was, under traffic, and its channel still works", func(ctx context.Context, killed bool) {
		other, err := b.Connect(ctx, func(address string) string { return address })
		Expect(err).NotTo(HaveOccurred())
		defer other.Close()
		var theirs []string
		write := func(count int) {
			for range count {
				theirs = append(theirs, fmt.Sprintf("theirs %02d", len(theirs)))
				message := brokers.Message{Key: []byte("customer"), Payload: []byte(theirs[len(theirs)-1])}
				// RabbitMQ 4 withholds its confirmation if one of the queues, ours, vanishes at that moment.
				if _, err := other.Publish(ctx, b.channel, message, brokers.AnyPartition); !killed || !errors.Is(err, brokers.ErrRefused) {
					Expect(err).NotTo(HaveOccurred())
				}
			}
		}
		observer := ObserveOwn(ctx, b.broker, b.channel)
		if surveyor, surveys := b.broker.(brokers.Surveyor); surveys {
			Expect(surveyor.Survey(ctx, &contract.Operation{DeadLetter: &contract.DeadLetter{Channel: b.channel}})).
				To(HaveField("Unwatched", BeEmpty()))
		}
		for range 3 {
			write(4)
			b.publish(ctx, b.channel, Own("ours"))
		}
		Eventually(observer.SoFar, generous, poll).Should(HaveLen(len(theirs) + 3))
		if write(2); killed {
			b.proxy.Cut()
		} else {
			Expect(observer.Close()).To(Succeed())
		}
		write(2)

		consumer, left := b.consume(ctx, UniqueName()), []string{}
		for len(left) < len(theirs) {
			payload, err := consumer.Next(ctx)
			Expect(err).NotTo(HaveOccurred(), "only these are left: %q", left)
			Expect(consumer.Acknowledge(ctx)).To(Succeed())
			if !(brokers.Message{Payload: payload}).Marked() {
				left = append(left, string(payload))
			}
		}
		Expect(slices.Sorted(slices.Values(left))).To(Equal(theirs))
	}, Entry("when the run ends", false, SpecTimeout(generous)), Entry("when the run is killed", true, SpecTimeout(generous)))
}
