package kafka_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/scenarios/contract"
)

func manyTopics(count int) []contract.Channel {
	topics := make([]contract.Channel, count)
	for i := range topics {
		topics[i].Address = fmt.Sprint("topic-", i)
	}
	return topics
}

func publishToAll(ctx context.Context, broker brokers.Broker, topics []contract.Channel) error {
	var publishers errgroup.Group
	for _, topic := range topics {
		publishers.Go(func() error {
			_, err := broker.Publish(ctx, topic, brokers.Message{Payload: make([]byte, 200)}, brokers.AnyPartition)
			return err
		})
	}
	return publishers.Wait()
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// watching starts a broker with the topics, watches them all, and gives a function that ends it all.
func watching(b *testing.B, topics []contract.Channel, receive brokers.Receiver) (*kafka.Broker, brokers.Watch, func()) {
	server, err := embedded.Start(embedded.Options{})
	check(b, err)
	broker, err := kafka.Connect(b.Context(), kafka.Config{Bootstrap: []string{server.Address()}})
	check(b, err)
	check(b, broker.Create(b.Context(), topics))
	watch, err := broker.Watch(b.Context(), topics, receive)
	check(b, err)
	return broker, watch, func() { watch.Close(); broker.Close(); server.Close() }
}

func ignore(brokers.Record) bool { return false }

func BenchmarkSetUpAndClose3000Topics(b *testing.B) {
	for b.Loop() {
		_, _, end := watching(b, manyTopics(3000), ignore)
		end()
	}
}

func BenchmarkPublishToObserve(b *testing.B) {
	for _, count := range []int{3, 3000} {
		b.Run(fmt.Sprint(count, "Topics"), func(b *testing.B) {
			topics, seen := manyTopics(count), make(chan struct{}, 1)
			broker, _, end := watching(b, topics, func(brokers.Record) bool { seen <- struct{}{}; return true })
			defer end()
			for b.Loop() {
				check(b, publishToAll(b.Context(), broker, topics[:1]))
				<-seen
			}
		})
	}
}

func BenchmarkOneRecordOnEachOf3000Topics(b *testing.B) {
	topics := manyTopics(3000)
	var addresses []string
	for _, topic := range topics {
		addresses = append(addresses, topic.Address)
	}
	broker, watch, end := watching(b, topics, ignore)
	defer end()
	for b.Loop() {
		check(b, publishToAll(b.Context(), broker, topics))
		check(b, watch.ReadToEnd(b.Context(), addresses))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "process-MB")
}

func Benchmark5000RecordsOnOneTopic(b *testing.B) {
	topic := manyTopics(1)
	broker, watch, end := watching(b, topic, ignore)
	defer end()
	for b.Loop() {
		check(b, publishToAll(b.Context(), broker, slices.Repeat(topic, 5000)))
		check(b, watch.ReadToEnd(b.Context(), []string{topic[0].Address}))
	}
}
