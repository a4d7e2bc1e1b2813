package scenarios

import (
	"slices"

	"example.com/contract-test/scenarios/contract"
)

// Channels says what the addresses of a plan are for, beyond any one operation.
type Channels struct {
	// Sends holds the routes of the send operations.
	Sends map[string]contract.Route
	// InputsBefore holds the inputs of the operations that have a route at an address.
	InputsBefore map[string][]string
}

// ChannelsOf indexes a plan.
func ChannelsOf(plan *Plan) Channels {
	c := Channels{map[string]contract.Route{}, map[string][]string{}}
	for _, send := range plan.Sends {
		route := send.Route
		route.Messages = slices.Concat(c.Sends[route.Channel.Address].Messages, route.Messages)
		c.Sends[route.Channel.Address] = route
	}
	for _, operation := range plan.Operations {
		var addresses []string
		if operation.Retry != nil {
			addresses = slices.Clone(operation.Retry.Addresses)
		}
		for _, route := range operation.Routes() {
			addresses = append(addresses, route.Channel.Address)
		}
		for _, address := range addresses {
			c.InputsBefore[address] = append(c.InputsBefore[address], operation.Input.Channel.Address)
		}
	}
	return c
}
