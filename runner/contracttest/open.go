package contracttest

import (
	"cmp"
	"context"
	"slices"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"

	// Each driver registers itself.
	_ "example.com/contract-test/brokers/amqp"
	_ "example.com/contract-test/brokers/sqs"
)

func (o *opener) open(ctx context.Context, e *endpoint) (link brokers.Link, _ *history.Abort) {
	var err error
	reason := history.BrokerUnreachable
	if e == o.brokers.embedded {
		link, err = o.openEmbedded(ctx, e)
		reason = history.SetupFailed
	} else {
		link, err = e.Open(ctx, o.settingFor(e))
	}
	if o.secrets = append(o.secrets, link.Secrets...); err != nil {
		return link, &history.Abort{Reason: reason, Detail: err.Error()}
	}
	return link, nil
}

// settingFor shows the user name and password to Kafka or to the other brokers, never to both.
func (o *opener) settingFor(e *endpoint) brokers.Setting {
	options := o.suite.options
	setting := brokers.Setting{
		Security: options.Security, Channels: o.channelsOn(e), ContentTypes: o.contentTypes(), AllowShared: options.AllowShared, AllowLoss: options.AllowLoss,
	}
	hasKafka := o.brokers.has(kafka.Driver)
	forOthers := hasKafka && (o.kafkaSecurity.Mechanism != "" || o.kafkaSecurity.OAuthEndpoint != "")
	if e.driver == kafka.Driver {
		setting.Security = o.kafkaSecurity
		forOthers = !forOthers && slices.ContainsFunc(o.brokers.given, func(other *endpoint) bool { return other.driver.TakesPassword })
	} else {
		setting.TLSIfAsked = hasKafka
	}
	if forOthers {
		setting.Security.Username, setting.Security.Password = "", ""
	}
	return setting
}

func (o *opener) channelsOn(e *endpoint) (channels []contract.Channel) {
	listed := map[string]bool{}
	for _, channel := range o.suite.Plan.Channels {
		if o.homes[channel.Address] == e && !listed[channel.Address] {
			channels, listed[channel.Address] = append(channels, channel), true
		}
	}
	for address, home := range o.homes {
		if home == e && !listed[address] {
			channels = append(channels, contract.Channel{Address: address})
		}
	}
	return channels
}

func (o *opener) openEmbedded(ctx context.Context, e *endpoint) (link brokers.Link, _ error) {
	server, err := embedded.Start(embedded.Options{MakesEveryTopic: o.suite.options.inputsToCome})
	if err != nil {
		return link, err
	}
	o.closers = append(o.closers, server.Close)
	broker, err := kafka.Connect(ctx, kafka.Config{Bootstrap: []string{server.Address()}, NewPartition: server.NewPartition})
	link = kafka.LinkTo(broker, server.Address())
	// Beside other brokers the runner creates nothing, and this one starts empty.
	if err == nil && !o.exclusive {
		if err = link.Broker.Create(ctx, o.channelsOn(e)); err != nil {
			_ = link.Broker.Close()
		}
	}
	return link, err
}

// contentTypes gives that of each input, since frameworks pick their decoder by it.
func (o *opener) contentTypes() map[string]string {
	types := map[string]string{}
	for _, operation := range o.suite.Plan.Operations {
		for _, message := range slices.Backward(operation.Input.Messages) {
			contentType := message.ContentType
			if message.Payload == nil || message.Payload.Format == contract.JSONSchema {
				contentType = cmp.Or(contentType, "application/json")
			}
			types[operation.Input.Channel.Address] = contentType
		}
	}
	return types
}
