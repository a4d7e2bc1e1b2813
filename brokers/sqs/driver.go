package sqs

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/contract-test/brokers"
)

var _ = brokers.Register(brokers.Driver{Name: "SQS", Protocols: []string{"sqs"}, Schemes: []string{"http", "https"}, Parse: parseEndpoint})

type endpoint struct{ config Config }

func parseEndpoint(address string) (brokers.Endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || strings.Contains(address, "@") || parsed.Scheme != "sqs" && parsed.Host == "" {
		return nil, errors.New("an SQS URL reads sqs://, sqs://?region=eu-west-1 or sqs://host:port; its keys come from the AWS environment or profile")
	}
	query := parsed.Query()
	config := Config{Region: query.Get("region")}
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
	return &endpoint{config}, nil
}

func (e *endpoint) String() string {
	return strings.TrimSpace("SQS " + cmp.Or(e.config.Endpoint, e.config.Region))
}

// Open implements brokers.Endpoint.
func (e *endpoint) Open(ctx context.Context, setting brokers.Setting) (brokers.Link, error) {
	broker, err := Connect(ctx, e.config)
	if err != nil {
		return brokers.Link{}, err
	}
	address, region := broker.Location()
	link := brokers.Link{
		Broker: broker, Address: cmp.Or(address, "https://sqs."+region+".amazonaws.com"), Secrets: broker.Secrets(),
		Env: map[string]string{"AWS_REGION": region, "AWS_DEFAULT_REGION": region},
	}
	if address != "" {
		link.Env["AWS_ENDPOINT_URL_SQS"] = address
	}
	// SQS has no connection to open, so one question shows whether it answers.
	_, err = broker.Readers(ctx, setting.Channels[:min(1, len(setting.Channels))])
	return link, err
}
