package contracttest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
	"example.com/contract-test/scenarios/payload/registry"
)

// The values of Options.WireFormat.
const (
	confluentFormat = "confluent"
	bareFormat      = "bare"
)

func (o Options) namesBroker() bool {
	return len(o.Brokers) > 0 || o.Server != "" || o.ClientProperties != ""
}

// settleWireFormat fetches the schemas that the contract refers to, and marks the messages that are framed.
func (s *Suite) settleWireFormat(ctx context.Context) (err error) {
	options, messages := s.options, scenarios.AllMessages(s.contract)
	if !slices.Contains([]string{"", confluentFormat, bareFormat}, options.WireFormat) {
		return errors.New("--wire-format takes confluent or bare")
	}
	needed := slices.ContainsFunc(messages, scenarios.NeedsRegistry)
	// Nothing else would explain a registry that is named for a contract in plain JSON.
	framesAll := options.WireFormat == confluentFormat || options.SchemaRegistry.URL != "" && !needed
	if !needed && !framesAll {
		return nil
	}
	if s.registry, err = options.SchemaRegistry.withProperties(options.ClientProperties).client(); err != nil {
		return err
	}
	hasRegistry := s.registry != nil || !options.namesBroker()
	if options.WireFormat == confluentFormat && !hasRegistry {
		return errors.New("--wire-format confluent on a broker of your own needs its registry; give --schema-registry")
	}
	for _, message := range messages {
		message.Registry.Framed = hasRegistry && options.WireFormat != bareFormat && message.Payload != nil && (framesAll || scenarios.NeedsRegistry(message))
	}
	return s.fetchReferred(ctx, messages)
}

func (s *Suite) fetchReferred(ctx context.Context, messages []*contract.Message) error {
	fetched := map[string]*contract.Schema{}
	for _, message := range messages {
		for _, schema := range []*contract.Schema{message.Payload, message.Key, message.Headers} {
			if s.registry == nil || !schema.Unfetched() {
				continue
			}
			if fetched[schema.RegistryPath] == nil {
				found, err := s.registry.Fetch(ctx, schema.RegistryPath)
				if err == nil {
					_, err = payload.Check(found)
				}
				if registry.Unavailable(err) {
					return err
				} else if err != nil {
					return &scenarios.Error{Position: schema.Position, Message: fmt.Sprintf("the schema at %s cannot be used: %v", schema.RegistryPath, err)}
				}
				fetched[schema.RegistryPath] = found
			}
			found := fetched[schema.RegistryPath]
			schema.Format, schema.Source, schema.Imports = found.Format, found.Source, found.Imports
		}
	}
	return nil
}

// checkWireFormat refuses a run whose probes would not be what the contract says.
func (s *Suite) checkWireFormat() error {
	for _, operation := range s.Plan.Operations {
		if schema := scenarios.Unfetched(operation.Input); schema != nil {
			return fmt.Errorf("%s: no probe can be made without this schema; give the registry that has it with --schema-registry", schema.Position)
		}
		for _, message := range operation.Input.Messages {
			if scenarios.NamesRegistry(message) && !message.Registry.Framed && s.options.WireFormat == "" {
				return fmt.Errorf("%s: the Kafka binding of %s speaks of a schema registry; give it with --schema-registry, or pass --wire-format bare", message.Position, message.Name)
			}
		}
	}
	return nil
}
