package scenarios

import (
	"slices"

	"example.com/contract-test/scenarios/contract"
)

// AllMessages gives the messages of every operation of a contract, each once.
func AllMessages(c *contract.Contract) []*contract.Message {
	var routes []contract.Route
	for _, operation := range c.Operations {
		routes = append(append(routes, operation.Input), operation.Routes()...)
	}
	for _, send := range c.Sends {
		routes = append(routes, send.Route)
	}
	var messages []*contract.Message
	seen := map[*contract.Message]bool{}
	for _, route := range routes {
		for _, message := range route.Messages {
			if !seen[message] {
				messages, seen[message] = append(messages, message), true
			}
		}
	}
	return messages
}

// NamesRegistry reports whether the contract says that a message's schema is in a registry.
func NamesRegistry(message *contract.Message) bool {
	binding := message.Registry
	return message.Payload != nil && (message.Payload.RegistryPath != "" || binding.IDLocation+binding.IDEncoding+binding.LookupStrategy != "")
}

// NeedsRegistry reports whether a message is framed wherever there is a registry.
func NeedsRegistry(message *contract.Message) bool {
	return message.Payload.Binary() || NamesRegistry(message)
}

// Unfetched gives a schema of the route that is still to be fetched from a registry, or nil.
func Unfetched(route contract.Route) *contract.Schema {
	for _, message := range route.Messages {
		for _, schema := range []*contract.Schema{message.Payload, message.Key, message.Headers} {
			if schema.Unfetched() {
				return schema
			}
		}
	}
	return nil
}

func (p *planner) noteWireFormat() {
	var messages []*contract.Message
	for _, route := range append(p.Routes(), p.Input) {
		messages = append(messages, route.Messages...)
		if schema := Unfetched(route); schema != nil {
			p.note("the schema at %s was not fetched; give --schema-registry", schema.RegistryPath)
		}
	}
	if slices.ContainsFunc(messages, func(message *contract.Message) bool { return message.Registry.Framed }) {
		p.note("payloads carry a schema registry's id; for a service that uses no registry, pass --wire-format bare")
	} else if slices.ContainsFunc(messages, NeedsRegistry) {
		p.note("payloads are bare bytes with no schema id; for a service that uses a registry, give --schema-registry")
	}
}
