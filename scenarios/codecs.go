package scenarios

import (
	"sync"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// Codecs compiles each message's schemas once. Its zero value is ready, and safe for concurrent use.
type Codecs struct {
	payloads, keys, headers sync.Map
}

// Payload gives the codec of a message's payload.
func (c *Codecs) Payload(message *contract.Message) (payload.Codec, error) {
	return once(&c.payloads, message, func() (payload.Codec, error) { return payload.For(message) })
}

// Key gives the codec of a message's key, which must have a schema.
func (c *Codecs) Key(message *contract.Message) (payload.Codec, error) {
	return once(&c.keys, message, func() (payload.Codec, error) {
		return payload.For(&contract.Message{Payload: message.Key})
	})
}

// Headers gives the compiled schema of a message's headers.
func (c *Codecs) Headers(message *contract.Message) (*payload.Headers, error) {
	return once(&c.headers, message, func() (*payload.Headers, error) { return payload.CompileHeaders(message.Headers) })
}

func once[T any](cache *sync.Map, message *contract.Message, compile func() (T, error)) (T, error) {
	compiled, found := cache.Load(message)
	if !found {
		compiled, _ = cache.LoadOrStore(message, sync.OnceValues(compile))
	}
	return compiled.(func() (T, error))()
}

// Messages gives a route's messages. A route that lists none has one that allows anything.
func Messages(route contract.Route) []*contract.Message {
	if len(route.Messages) == 0 {
		return anyMessage
	}
	return route.Messages
}

var anyMessage = []*contract.Message{{Name: "message"}}
