package contracttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/embedded"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/service"
	"example.com/contract-test/scenarios/contract"
)

// connection is the broker of a run, and what a launched service is told of it.
type connection struct {
	broker    brokers.Broker
	name      string
	exclusive bool
	settings  service.Settings
	secrets   []string
	close     func()
}

func (s *Suite) connect(ctx context.Context) (*connection, *history.Abort) {
	config, err := s.kafkaConfig()
	if err != nil {
		return nil, &history.Abort{Reason: history.Unusable, Detail: err.Error()}
	}
	c := &connection{secrets: config.Security.Secrets(), name: strings.Join(config.Bootstrap, ",")}
	stopServer := func() error { return nil }
	if c.exclusive = len(config.Bootstrap) == 0; c.exclusive {
		server, err := embedded.Start(embedded.Options{})
		if err != nil {
			return nil, &history.Abort{Reason: history.SetupFailed, Detail: err.Error()}
		}
		config, c.name, stopServer = kafka.Config{Bootstrap: []string{server.Address()}}, "the embedded broker", server.Close
	}
	broker, err := kafka.Connect(ctx, config)
	if err != nil {
		_ = stopServer()
		return nil, &history.Abort{Reason: history.BrokerUnreachable, Detail: redactor(c.secrets)(err.Error())}
	}
	address := strings.Join(config.Bootstrap, ",")
	c.broker, c.close = broker, func() { _, _ = broker.Close(), stopServer() }
	c.settings = service.Settings{Env: map[string]string{"KAFKA_BOOTSTRAP_SERVERS": address}, Placeholders: map[string]string{"broker": address}}
	return c, nil
}

// kafkaConfig has no bootstrap address if the embedded broker is to be used.
func (s *Suite) kafkaConfig() (config kafka.Config, err error) {
	options := s.options
	if options.ClientProperties != "" {
		if config, err = kafka.ReadProperties(options.ClientProperties); err != nil {
			return config, err
		}
	}
	config.Security = overlaid(config.Security, options.Security)
	addresses := options.Brokers
	if options.Server != "" {
		server, err := s.server()
		if err != nil {
			return config, err
		}
		addresses, config.Security.TLS = []string{server.Host}, config.Security.TLS || server.Protocol == "kafka-secure"
	}
	if len(addresses) > 0 {
		config.Bootstrap = strings.Split(strings.Join(addresses, ","), ",")
	}
	for i, address := range config.Bootstrap {
		config.Bootstrap[i] = strings.TrimSpace(address)
		if _, _, err := net.SplitHostPort(config.Bootstrap[i]); err != nil || strings.ContainsAny(address, "@/") {
			return config, errors.New("--broker takes host:port, such as localhost:9092")
		}
	}
	if len(config.Bootstrap) == 0 && !options.launches() {
		return config, errors.New("there is nothing to test: give --broker for a running service, or put the service's command after --")
	}
	return config, nil
}

func (s *Suite) server() (contract.Server, error) {
	if len(s.options.Brokers) > 0 {
		return contract.Server{}, errors.New("--server and --broker both name a broker; give one")
	}
	var names []string
	for _, server := range s.contract.Servers {
		names = append(names, server.Name)
	}
	index := slices.Index(names, s.options.Server)
	if len(names) == 0 {
		return contract.Server{}, errors.New("the document has no servers; give the broker with --broker")
	}
	if index < 0 {
		return contract.Server{}, fmt.Errorf("the document has no server %q; its servers are %q", s.options.Server, names)
	}
	return s.contract.Servers[index], nil
}

// overlaid gives the settings of a file with those that were given directly on top.
func overlaid(file, direct Security) Security {
	file.TLS, file.AnyHostname = file.TLS || direct.TLS, file.AnyHostname || direct.AnyHostname
	file.TrustStore, file.KeyStore = cmp.Or(direct.TrustStore, file.TrustStore), cmp.Or(direct.KeyStore, file.KeyStore)
	for setting, given := range map[*string]string{
		&file.CAFile: direct.CAFile, &file.CertFile: direct.CertFile, &file.KeyFile: direct.KeyFile, &file.KeyPassword: direct.KeyPassword,
		&file.Mechanism: direct.Mechanism, &file.Username: direct.Username, &file.Password: direct.Password,
		&file.Token: direct.Token, &file.OAuthEndpoint: direct.OAuthEndpoint, &file.OAuthScope: direct.OAuthScope,
	} {
		*setting = cmp.Or(given, *setting)
	}
	if direct.OAuthExtensions != nil {
		file.OAuthExtensions = direct.OAuthExtensions
	}
	return file
}
