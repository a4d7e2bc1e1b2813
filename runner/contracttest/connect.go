package contracttest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/contract-test/brokers"
	"example.com/contract-test/brokers/kafka"
	"example.com/contract-test/brokers/routing"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/service"
	"example.com/contract-test/scenarios/contract"
)

// connection is the brokers of a run as one, and what a launched service is told of them.
type connection struct {
	broker    brokers.Broker
	name      string
	exclusive bool
	settings  service.Settings
	secrets   []string
	closers   []func() error
}

func (c *connection) close() {
	for _, end := range slices.Backward(c.closers) {
		_ = end()
	}
}

func (s *Suite) connect(ctx context.Context) (*connection, *history.Abort) {
	var file kafka.Config
	var err error
	if s.options.ClientProperties != "" {
		if file, err = kafka.ReadProperties(s.options.ClientProperties); err != nil {
			return nil, unusable(err)
		}
	}
	m, err := s.mapBrokers(file.Bootstrap)
	if err != nil {
		return nil, unusable(err)
	}
	homes, err := m.place(s.Plan)
	if err != nil {
		return nil, unusable(err)
	}
	o := opener{suite: s, brokers: m, homes: homes, kafkaSecurity: overlaid(file.Security, s.options.Security), connection: &connection{}}
	o.secrets = o.kafkaSecurity.Secrets()
	if abort := o.openAll(ctx); abort != nil {
		o.close()
		abort.Detail = redactor(o.secrets)(abort.Detail)
		return nil, abort
	}
	return o.connection, nil
}

func unusable(err error) *history.Abort {
	return &history.Abort{Reason: history.Unusable, Detail: err.Error()}
}

// opener fills a connection.
type opener struct {
	*connection
	suite         *Suite
	brokers       *brokerMap
	homes         map[string]*endpoint
	kafkaSecurity Security
}

func (o *opener) openAll(ctx context.Context) *history.Abort {
	endpoints := slices.Clone(o.brokers.given)
	if slices.Contains(slices.Collect(maps.Values(o.homes)), o.brokers.embedded) {
		endpoints = append(endpoints, o.brokers.embedded)
	}
	// One Kafka cluster needs no routing, and also has the topics that the document does not name.
	routed := len(endpoints) > 1 || endpoints[0].driver != kafka.Driver
	if len(endpoints) > 1 && o.suite.options.routesToCome {
		return unusable(errors.New("a policy is discovered on one broker at a time; give one --broker, and name its operations with --operation"))
	}
	o.exclusive = len(o.brokers.given) == 0
	links := map[*endpoint]brokers.Link{}
	var names []string
	for _, e := range endpoints {
		opened, abort := o.open(ctx, e)
		if abort != nil {
			return abort
		}
		links[e], names, o.closers = opened, append(names, e.String()), append(o.closers, opened.Broker.Close)
	}
	o.broker, o.name = links[endpoints[0]].Broker, strings.Join(names, " and ")
	if routed {
		o.broker = o.router(links)
	}
	o.tellService(endpoints, links)
	return nil
}

func (o *opener) router(links map[*endpoint]brokers.Link) *routing.Broker {
	router := &routing.Broker{Homes: map[string]brokers.Broker{}, Inputs: map[string]bool{}}
	for address, home := range o.homes {
		if router.Homes[address] = links[home].Broker; o.suite.options.routesToCome {
			router.Elsewhere = links[home].Broker
		}
	}
	for _, operation := range o.suite.contract.Operations {
		for _, channel := range append(brokers.RetryChannels(operation), operation.Input.Channel) {
			router.Inputs[channel.Address] = true
		}
	}
	return router
}

// tellService lets the first input's broker, and after it the first of each kind, have the plain names.
func (o *opener) tellService(endpoints []*endpoint, links map[*endpoint]brokers.Link) {
	o.settings = service.Settings{Env: map[string]string{}, Placeholders: map[string]string{}}
	input := o.homes[o.suite.Plan.Operations[0].Input.Channel.Address]
	for _, e := range slices.Backward(append([]*endpoint{input}, endpoints...)) {
		maps.Copy(o.settings.Env, links[e].Env)
	}
	o.settings.Placeholders["broker"] = links[input].Address
	for _, server := range o.brokers.servers {
		home, _ := o.brokers.homeOf(contract.Channel{Servers: []string{server.Name}})
		if opened, found := links[home]; found {
			o.settings.Placeholders["broker:"+server.Name] = opened.Address
		}
	}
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
