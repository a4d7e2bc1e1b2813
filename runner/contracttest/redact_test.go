package contracttest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/reports"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

const withSecrets = `asyncapi: 3.0.0
info: {title: t, version: "1"}
defaultContentType: application/json
channels:
  in: {address: in, messages: {m: {payload: {type: object}}}}
  out: {address: out, messages: {r: %s}}
  dead: {address: dead}
operations:
  op:
    action: receive
    channel: {$ref: '#/channels/in'}
    reply: {channel: {$ref: '#/channels/out'}}
    x-deadLetter: {channel: {$ref: '#/channels/dead'}}
    x-contract-test:
      probes:
      - {name: good, expect: handled, payload: {id: '{token}'}, %s}
`

// maskedRun judges one probe and the record that it caused, and gives the masked run and all its text. Each secret holds "zq" or "9182".
func maskedRun(ctx context.Context, reply, probe, address, value, apiKey string) (*Result, string) {
	GinkgoHelper()
	options := Options{Spec: filepath.Join(GinkgoT().TempDir(), "api.yaml"), Scenarios: []string{"good"}, Seed: new(uint64(1))}
	Expect(os.WriteFile(options.Spec, fmt.Appendf(nil, withSecrets, reply, probe), 0o600)).To(Succeed())
	suite, err := Load(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	message := suite.Plan.Operations[0].Reply.Messages[0]
	codec, err := suite.codecs.Payload(message)
	Expect(err).NotTo(HaveOccurred())
	parsed, _ := payload.ParseJSON([]byte(value))
	data, err := codec.Encode(parsed)
	Expect(err).NotTo(HaveOccurred())

	record := history.Record{Payload: data, Headers: []brokers.Header{{Name: "x-api-key", Value: []byte(apiKey)}}, At: time.Millisecond, By: history.ByToken}
	record.Address = address
	trial := &history.Trial{Scenario: "good", Probe: "good", Purpose: history.First, Token: scenarios.Placeholder, Records: []history.Record{record}, Closed: time.Minute}
	trial.Sent.Message = brokers.Message{Payload: []byte(`{"password":"zq0"}`), Headers: []brokers.Header{{Name: "x-api-key", Value: []byte("zq1")}}}
	trial.Sent.Address, trial.Sent.At = "in", time.Microsecond
	result := suite.newResult()
	result.History = &history.History{Operations: map[string]*history.Operation{"op": {Trials: []*history.Trial{trial}, Writers: map[payload.ID]*contract.Schema{"1": message.Payload}}}}
	Rejudge(result)
	before := outline(result.Verdict)
	suite.mask(result, suite.masker(nil))
	Expect(outline(result.Verdict)).To(Equal(before))

	text, err := json.Marshal([]any{result.Verdict, result.Plan.Operations[0].Scenarios[0].Matches})
	Expect(err).NotTo(HaveOccurred())
	shown, _, _ := reports.NewDecoder(result).Decode(result.Plan.Operations[0], &result.History.Operations["op"].Trials[0].Records[0])
	return result, fmt.Sprintf("%s %s %s", text, shown, result.History.Operations["op"].Trials[0].Records[0].Message)
}

var _ = DescribeTable("a finding quotes no secret", func(ctx context.Context, id, reply, probe, address, value, apiKey string) {
	_, text := maskedRun(ctx, reply, probe, address, value, apiKey)
	Expect(text).To(And(ContainSubstring(id), Not(MatchRegexp(`zq|9182\d{5}`))))
},
	Entry("of a field", "value-mismatch", "{}", "match: {reply: {payload: {accessToken: zq_wanted1}}}", "out", `{"accessToken":"zq_written1"}`, ""),
	Entry("of a short field", "value-mismatch", "{}", "match: {reply: {payload: {accessToken: zq2}}}", "out", `{"accessToken":"zq3"}`, ""),
	Entry("of a header", "value-mismatch", "{}", "match: {reply: {headers: {x-api-key: zq2}}}", "out", `{}`, "zq3"),
	Entry("of a number", "payload-schema", "{payload: {properties: {password: {type: string}}}}", "", "out", `{"password":918273645}`, ""),
	Entry("that stars would fit", "header-schema", `{headers: {type: object, properties: {x-api-key: {type: string, pattern: '^\W'}}}}`, "", "out", `{}`, "zq3"),
	Entry("of a lost header", "header-lost", "{}", "", "dead", `{"password":"zq0"}`, "zq3"),
	Entry("of an altered probe", "original-altered", "{}", "", "dead", `{"password":"zq2"}`, "zq1"),
)

var _ = DescribeTable("a field named like a secret is masked", func(ctx context.Context, reply, value string, final bool) {
	result, text := maskedRun(ctx, reply, "", "out", value, "")
	Expect(text).NotTo(MatchRegexp(`zq|9182\d{5}`))
	Expect(result.Final).To(Equal(final))
},
	Entry("and is not blamed for another field's fault", `{payload: {properties: {token: {pattern: '^z'}, total: {type: integer}}}}`, `{"token":"zq","total":"1"}`, true),
	Entry("in Avro", avroWith("string"), `{"token":"zq<é>1234"}`, false),
	Entry("in Avro, however short", avroWith("string"), `{"token":"zq"}`, false),
	Entry("in an Avro union", avroWith("['null', string]"), `{"token":"zq1234"}`, false),
	Entry("in an Avro number", avroWith("long"), `{"token":918273645}`, true),
	Entry("in Protobuf", `{payload: {schemaFormat: 'application/vnd.google.protobuf;version=3', schema: 'syntax = "proto3"; message R { string api_key = 1; }'}}`,
		`{"api_key":"zq1234"}`, false),
)

func avroWith(kind string) string {
	return `{payload: {schemaFormat: 'application/vnd.apache.avro;version=1.9.0', schema: {type: record, name: R, fields: [{name: token, type: ` + kind + `}]}}}`
}
