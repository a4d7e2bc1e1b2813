package contracttest

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"strings"

	"example.com/contract-test/brokers/amqp"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/brokers/sqs"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
)

func (o *opener) open(ctx context.Context, e *endpoint) (link, *history.Abort) {
	var opened link
	var err error
	reason := history.BrokerUnreachable
	switch {
	case e.embedded():
		opened, err = o.openEmbedded(ctx, e)
		reason = history.SetupFailed
	case e.kind == kafkaKind:
		opened, err = o.openKafka(ctx, e)
	case e.kind == rabbitKind:
		opened, err = o.openRabbitMQ(ctx, e)
	default:
		opened, err = o.openSQS(ctx, e)
	}
	if err != nil {
		return opened, &history.Abort{Reason: reason, Detail: err.Error()}
	}
	return opened, nil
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

func linkToKafka(ctx context.Context, config kafka.Config) (link, error) {
	broker, err := kafka.Connect(ctx, config)
	address := strings.Join(config.Bootstrap, ",")
	return link{broker, address, map[string]string{"KAFKA_BOOTSTRAP_SERVERS": address}}, err
}

func (o *opener) openEmbedded(ctx context.Context, e *endpoint) (link, error) {
	server, err := embedded.Start(embedded.Options{Speed: o.suite.options.TimeWarp})
	if err != nil {
		return link{}, err
	}
	o.closers = append(o.closers, server.Close)
	opened, err := linkToKafka(ctx, kafka.Config{Bootstrap: []string{server.Address()}})
	// Beside other brokers the runner creates nothing, and this one starts empty.
	if err == nil && !o.exclusive {
		if err = opened.broker.Create(ctx, o.channelsOn(e)); err != nil {
			_ = opened.broker.Close()
		}
	}
	return opened, err
}

func (o *opener) openKafka(ctx context.Context, e *endpoint) (link, error) {
	security := o.kafkaSecurity
	security.TLS = security.TLS || e.secure
	if o.brokers.has(rabbitKind) && !o.signsInToKafka() {
		security.Username, security.Password = "", ""
	}
	return linkToKafka(ctx, kafka.Config{Bootstrap: e.hosts, Security: security})
}

// signsInToKafka reports whether the user name and password are Kafka's, and so not to be shown to another broker.
func (o *opener) signsInToKafka() bool {
	return o.brokers.has(kafkaKind) && (o.kafkaSecurity.Mechanism != "" || o.kafkaSecurity.OAuthEndpoint != "")
}

func (o *opener) openRabbitMQ(ctx context.Context, e *endpoint) (_ link, err error) {
	security, address := o.suite.options.Security, *e.url
	if o.signsInToKafka() {
		security.Username, security.Password = "", ""
	}
	password, _ := address.User.Password()
	password = cmp.Or(password, security.Password)
	config := amqp.Config{
		Username: cmp.Or(address.User.Username(), security.Username, "guest"), Password: cmp.Or(password, "guest"),
		VirtualHost: cmp.Or(strings.TrimPrefix(address.Path, "/"), "/"), ContentTypes: o.contentTypes(),
	}
	// The factory setting is no secret, and would be blotted out of every payload that has the word.
	if config.Password != "guest" {
		o.secrets = append(o.secrets, password, strings.TrimPrefix(url.UserPassword("", password).String(), ":"))
	}
	if config.TLS, err = o.rabbitTLS(e); err != nil {
		return link{}, err
	}
	port := "5672"
	if config.TLS != nil {
		address.Scheme, port = "amqps", "5671"
	}
	config.Address = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))
	broker, err := amqp.Connect(ctx, config)
	// Arguments are seen by every user of the machine, so only the environment gets a password that was not in the URL.
	signedIn := address
	signedIn.User = url.UserPassword(config.Username, config.Password)
	return link{broker, address.String(), map[string]string{"AMQP_URL": signedIn.String()}}, err
}

func (o *opener) rabbitTLS(e *endpoint) (*tls.Config, error) {
	if !e.secure && o.brokers.has(kafkaKind) {
		return nil, nil
	}
	security := o.suite.options.Security
	security.TLS = security.TLS || e.secure
	return security.TLSConfig()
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

func (o *opener) openSQS(ctx context.Context, e *endpoint) (link, error) {
	broker, err := sqs.Connect(ctx, e.sqs)
	if err != nil {
		return link{}, err
	}
	o.secrets = append(o.secrets, broker.Secrets()...)
	endpoint, region := broker.Location()
	env := map[string]string{"AWS_REGION": region, "AWS_DEFAULT_REGION": region}
	if endpoint != "" {
		env["AWS_ENDPOINT_URL_SQS"] = endpoint
	}
	// SQS has no connection to open, so one question shows whether it answers.
	channels := o.channelsOn(e)
	_, err = broker.Readers(ctx, channels[:min(1, len(channels))])
	return link{broker, cmp.Or(endpoint, "https://sqs."+region+".amazonaws.com"), env}, err
}
