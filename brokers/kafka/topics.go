package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"example.com/contract-test/scenarios/contract"
)

const (
	createTimeout = 30 * time.Second
	// partitionsPerCreate stays under the 10,000 changes that a controller takes in one request.
	partitionsPerCreate = 2000
)

// Addresses lists the topics that are not Kafka's own, in sorted order.
func (b *Broker) Addresses(ctx context.Context) (addresses []string, err error) {
	err = b.cluster.persist(ctx, func() error {
		topics, _, err := b.cluster.metadata(ctx, nil)
		for _, topic := range topics {
			if !topic.IsInternal && !strings.HasPrefix(topic.Name, "__") {
				addresses = append(addresses, topic.Name)
			}
		}
		return err
	})
	slices.Sort(addresses)
	return addresses, err
}

// Create implements brokers.Broker. It returns when the leader of every partition answers for it.
func (b *Broker) Create(ctx context.Context, channels []contract.Channel) error {
	c, names := b.cluster, addressesOf(channels)
	var topics map[string]topic
	err := c.persist(ctx, func() (err error) {
		topics, err = c.lookUp(ctx, names)
		return err
	})
	if err != nil {
		return err
	}
	sizes := map[string]int32{}
	for _, channel := range channels {
		sizes[channel.Address] = max(sizes[channel.Address], channel.Partitions, 1)
	}
	missing := slices.DeleteFunc(names, func(name string) bool { return topics[name].exists() })
	for len(missing) > 0 {
		details := map[string]*sarama.TopicDetail{}
		for total := int32(0); len(details) < len(missing) && total < partitionsPerCreate; {
			name := missing[len(details)]
			details[name] = &sarama.TopicDetail{NumPartitions: sizes[name], ReplicationFactor: -1}
			total += sizes[name]
		}
		if err := c.persist(ctx, func() error { return c.create(ctx, details) }); err != nil {
			return err
		}
		if err := c.persist(ctx, func() error { return c.led(ctx, missing[:len(details)]) }); err != nil {
			return err
		}
		missing = missing[len(details):]
	}
	return nil
}

func (c *cluster) create(ctx context.Context, details map[string]*sarama.TopicDetail) error {
	if _, err := c.lookUp(ctx, nil); err != nil {
		return err
	}
	c.mutex.Lock()
	controller := cmp.Or(c.controller, c.informant)
	c.mutex.Unlock()
	var response *sarama.CreateTopicsResponse
	err := c.pool.use(ctx, controller, createTimeout, func(node *sarama.Broker) (err error) {
		response, err = node.CreateTopics(&sarama.CreateTopicsRequest{Version: 4, TopicDetails: details, Timeout: createTimeout})
		return err
	})
	if err != nil {
		return err
	}
	for name, result := range response.TopicErrors {
		if result.Err == sarama.ErrNoError || result.Err == sarama.ErrTopicAlreadyExists {
			continue
		}
		return withDetail(topicError(name, "Create", result.Err), result.ErrMsg)
	}
	return nil
}

// led fails, in a way that persist repeats, until all partitions of the topics are served.
func (c *cluster) led(ctx context.Context, names []string) error {
	topics, _, err := c.ends(ctx, names)
	for name, topic := range topics {
		if !topic.exists() {
			return topicError(name, "Describe", sarama.ErrLeaderNotAvailable)
		}
	}
	return err
}

// withDetail adds the broker's own words to an error.
func withDetail(err error, detail *string) error {
	if err == nil || detail == nil || *detail == "" {
		return err
	}
	return fmt.Errorf("%w (the broker says %q)", err, *detail)
}
