package contracttest

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/contract-test/brokers/sqs"
)

// brokerKind picks an adapter.
type brokerKind string

const (
	kafkaKind  brokerKind = "Kafka"
	rabbitKind brokerKind = "RabbitMQ"
	sqsKind    brokerKind = "SQS"
)

// kindOf gives the kind for a URL's scheme or a server's protocol, or "".
func kindOf(protocol string) brokerKind {
	switch strings.ToLower(protocol) {
	case "kafka", "kafka-secure":
		return kafkaKind
	case "amqp", "amqps":
		return rabbitKind
	case "sqs":
		return sqsKind
	}
	return ""
}

// endpoint is a broker as the user named it. One of Kafka with no hosts is the embedded broker.
type endpoint struct {
	kind   brokerKind
	secure bool
	// hosts are Kafka's bootstrap addresses.
	hosts []string
	// url is RabbitMQ's.
	url *url.URL
	sqs sqs.Config
}

func (e *endpoint) embedded() bool { return e.kind == kafkaKind && len(e.hosts) == 0 }

// String holds no password.
func (e *endpoint) String() string {
	switch {
	case e.embedded():
		return "the embedded broker"
	case e.kind == kafkaKind:
		return strings.Join(e.hosts, ",")
	case e.kind == rabbitKind:
		return (&url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}).String()
	}
	return strings.TrimSpace("SQS " + cmp.Or(e.sqs.Endpoint, e.sqs.Region))
}

// The errors here never quote the URL, since a mistyped one may hold a password anywhere.
var errBrokerURL = errors.New("--broker takes host:port for Kafka, such as localhost:9092, or a URL such as amqp://localhost:5672 or sqs://localhost:4566")

// splitName takes NAME= off the front of a --broker value.
func splitName(value string) (name, address string) {
	if name, address, named := strings.Cut(value, "="); named && !strings.ContainsAny(name, ":/@") {
		return strings.TrimSpace(name), strings.TrimSpace(address)
	}
	return "", strings.TrimSpace(value)
}

func parseEndpoint(address string) (*endpoint, error) {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, rest = "kafka", address
	}
	switch scheme = strings.ToLower(scheme); {
	case kindOf(scheme) == kafkaKind:
		return parseKafka(strings.TrimSuffix(rest, "/"), scheme == "kafka-secure")
	case kindOf(scheme) == rabbitKind:
		return parseAMQP(address)
	case scheme == "sqs", scheme == "http", scheme == "https":
		return parseSQS(address)
	}
	return nil, errBrokerURL
}

func parseKafka(list string, secure bool) (*endpoint, error) {
	e := &endpoint{kind: kafkaKind, secure: secure}
	for host := range strings.SplitSeq(list, ",") {
		host = strings.TrimPrefix(strings.TrimSpace(host), "kafka://")
		_, port, err := net.SplitHostPort(host)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || strings.ContainsAny(host, "@/") {
			return nil, errBrokerURL
		}
		e.hosts = append(e.hosts, host)
	}
	return e, nil
}

func parseAMQP(address string) (*endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.EscapedPath()+parsed.RawQuery+parsed.Fragment, "@") {
		return nil, errors.New("an AMQP URL reads amqp://user:password@host:port/vhost, with any / ? # or % in the password percent-encoded")
	}
	return &endpoint{kind: rabbitKind, url: parsed, secure: parsed.Scheme == "amqps"}, nil
}

func parseSQS(address string) (*endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || strings.Contains(address, "@") || parsed.Scheme != "sqs" && parsed.Host == "" {
		return nil, errors.New("an SQS URL reads sqs://, sqs://?region=eu-west-1 or sqs://host:port; its keys come from the AWS environment or profile")
	}
	query := parsed.Query()
	config := sqs.Config{Region: query.Get("region")}
	if query.Del("region"); len(query) > 0 {
		return nil, errors.New("an SQS URL takes only ?region=")
	}
	if account, _, _ := strings.Cut(strings.TrimPrefix(parsed.Path, "/"), "/"); regexp.MustCompile(`^\d{12}$`).MatchString(account) {
		config.Account = account
	}
	if named := regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.`).FindStringSubmatch(parsed.Host); named != nil {
		config.Region = cmp.Or(config.Region, named[1])
	}
	if parsed.Scheme == "sqs" {
		// Emulators serve plain HTTP on a port of their own.
		if parsed.Scheme = "http"; slices.Contains([]string{"", "443"}, parsed.Port()) {
			parsed.Scheme = "https"
		}
	}
	if parsed.Host != "" {
		config.Endpoint = parsed.Scheme + "://" + parsed.Host
	}
	return &endpoint{kind: sqsKind, sqs: config}, nil
}
