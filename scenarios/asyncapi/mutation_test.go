package asyncapi_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/scenarios/asyncapi/tree"
)

// slots lists a way to overwrite each value inside node.
func slots(node any) []func(any) {
	var all []func(any)
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			all = append(append(all, func(value any) { node[key] = value }), slots(node[key])...)
		}
	case []any:
		for at := range node {
			all = append(append(all, func(value any) { node[at] = value }), slots(node[at])...)
		}
	}
	return all
}

// mutated is text, as JSON, with one value replaced by one of another kind.
func mutated(text string, random *rand.Rand) string {
	GinkgoHelper()
	intruders := []string{`null`, `true`, `-1`, `1e999`, `""`, `"x"`, `[]`, `[null]`, `[[1]]`, `{}`, `{"x":null}`,
		`{"$ref":null}`, `{"$ref":"#"}`, `{"$ref":"#/gone"}`, `{"$ref":"#/asyncapi"}`, `{"$ref":"#/channels/in"}`}
	root, problems := tree.Parse("a.yaml", []byte(text))
	Expect(problems).To(BeEmpty())
	value := root.Value()
	places := slots(value)
	places[random.IntN(len(places))](json.RawMessage(intruders[random.IntN(len(intruders))]))
	out, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(out)
}

const mutationsPerDocument = 150

var _ = DescribeTable("a value of the wrong kind gives a contract or a placed diagnostic", func(document, example string) {
	random := rand.New(rand.NewPCG(1, 2))
	for range mutationsPerDocument {
		changed := document
		if example == "" {
			changed = mutated(document, random)
		} else {
			write("api_examples/a.json", mutated(example, random))
		}
		loaded := load(changed)
		Expect(json.Marshal(loaded.Contract)).NotTo(BeEmpty())
		for _, diagnostic := range loaded.diagnostics {
			Expect(diagnostic.Position.Line).To(BeNumerically(">", 0), "%+v in %s", diagnostic, changed)
			Expect(diagnostic.Remedy).NotTo(BeEmpty(), "%+v in %s", diagnostic, changed)
		}
	}
},
	Entry("routes and probes", withExtension(`retryAddresses: [a], attemptCounter: $message.header#/n, original: $message.payload, jitter: 0.1,
      dependency: {env: A, respond: {status: 200, headers: {a: b}, body: c}}, probes: [{name: p, expect: recovered, failures: 1, message: Order,
      payload: {id: 1}, headers: {a: b}, match: {retry: {payload: {a: 1}, headers: {a: b}}}, before: a, after: [{http: {url: 'http://localhost'}, wait: 1}]}]`), ""),
	Entry("lists and dependencies", operationWith(`x-retry: {`+again+`, maxAttempts: unlimited, strategy: {type: list, delays: [PT1S]}}`,
		`x-contract-test: {jitter: full, probes: [{name: p, expect: handled, check: [a]}],
      dependency: [{type: tcp, env: A, value: '{port}', upstream: 'a:1'}, {port: 1, tls: true, reject: 422, answers: [{method: GET, path: /a, body: 1}]}]}`), ""),
	Entry("messages and schemas", withMessage(`{traits: [{headers: {$ref: '#/x-s'}}], headers: {properties: {a: {}}}, correlationId: {location: $message.header#/a},
      examples: [{payload: 1, headers: {a: b}}], bindings: {kafka: {key: {type: record, name: K, fields: [{name: a, type: [int]}]}}},
      payload: {schemaFormat: application/schema+json, schema: {type: [object], allOf: [{$ref: '#/x-s'}], dependencies: {a: [b]}}}}`,
		`x-s: {required: [a], items: {$ref: '#/x-s'}, enum: [1]}`, `servers: {s: {host: '{h}', variables: {h: {default: a}}}}`), ""),
	Entry("AsyncAPI 2", `{asyncapi: 2.6.0, channels: {in: {servers: [s], parameters: {p: {schema: {enum: [a]}}}, bindings: {kafka: {topic: '{p}'}, amqp: {queue: {name: q}}},
      publish: {traits: [{operationId: a}], message: {oneOf: [{schemaFormat: application/vnd.google.protobuf, payload: 'syntax = "proto3"; message A {}'}]},
      reply: {address: {location: $message.header#/r}}, deadLetter: {channel: {$ref: '#/channels/d'}, messages: [{$ref: '#/channels/d/subscribe/message'}]}}},
      d: {subscribe: {message: {payload: {}}}}}}`, ""),
	Entry("a Specmatic example", operationWith(retry, dead, reply), `{name: a, data: {n: 1}, receive: {topic: orders, payload: {id: [(number)]}, headers: {a: b}, key: 1},
      retry: {topic: orders.retry, headers: {a: $(data.n)}}, send: {topic: orders.done, payload: {a: (string)}},
      after: [{type: http, wait: PT1S, http-request: {baseUrl: 'http://localhost', path: /a, headers: {a: b}, body: 1}, http-response: {status: 200, body: [1]}}]}`),
)
