package attribution_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/attribution"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

const (
	order   = `{"orderId":"A-1","customerId":"C-1","quantity":2}`
	foreign = history.Attribution("")
)

func newIndex(exclusive bool) *attribution.Index[string] {
	return attribution.NewIndex[string](exclusive, map[string]bool{"audit": true}, func(_ string, data []byte) any {
		value, _ := payload.ParseJSON(data)
		return value
	})
}

func record(key, body string, headers ...string) brokers.Record {
	r := brokers.Record{Address: "dead", Key: []byte(key), Payload: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, "=")
		r.Headers = append(r.Headers, brokers.Header{Name: name, Value: []byte(value)})
	}
	return r
}

// probe has its token in the key, two headers, and wherever the body says $.
func probe(token, body string) attribution.Probe {
	sent := record(token, strings.ReplaceAll(body, "$", token), scenarios.TokenHeader+"="+token, "trace="+token).Message
	return attribution.Probe{
		Token: token, Message: sent, Value: must(payload.ParseJSON(sent.Payload)), Routes: []string{"dead"},
		Correlation: &contract.Location{Part: contract.InHeader, Path: []string{"trace"}},
	}
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func how(index *attribution.Index[string], r brokers.Record) history.Attribution {
	_, by := index.Owner(r)
	return by
}

var _ = Describe("tokens", func() {
	It("are fresh UUIDs that any run can recognise", func() {
		tokens := attribution.NewTokens()
		token := tokens.Next()
		Expect(token).To(MatchRegexp(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$`))
		Expect(token).NotTo(BeElementOf(tokens.Next(), attribution.NewTokens().Next()))
		Expect(attribution.Marked([]byte(token))).To(BeTrue())
		Expect(attribution.NewTokens().Find([]byte(token))).To(BeEmpty())
		Expect(tokens.Find([]byte(token[:len(token)-1]))).To(BeEmpty())
	})

	DescribeTable("are found in base64 at every alignment", func(encode func(string) string) {
		tokens := attribution.NewTokens()
		for before := range 6 {
			for after := range 4 {
				token := tokens.Next()
				text := encode(strings.Repeat("?", before) + token + strings.Repeat("?", after))
				Expect(tokens.Find([]byte(text))).To(Equal(token), text)
				Expect(tokens.Find([]byte(`{"raw":"`+text+`","n":1}`))).To(Equal(token), text)
			}
		}
	},
		Entry("padded", encoded),
		Entry("unpadded", func(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }),
		Entry("for URLs", func(text string) string { return base64.URLEncoding.EncodeToString([]byte(text)) }),
		Entry("with the padding escaped, as Gson writes it", func(text string) string { return strings.ReplaceAll(encoded(text), "=", `\u003d`) }),
	)
})

var _ = Describe("an index", func() {
	var index *attribution.Index[string]
	var token string
	start := func(exclusive, alone bool) {
		index = newIndex(exclusive)
		token = index.Tokens.Next()
		sent := probe(token, order)
		sent.Number, sent.Alone = "123456789", alone
		index.Add(sent, "ours")
		index.Published(token, brokers.Place{Address: "in", Partition: 2, Position: brokers.PositionAt(0)})
	}
	origin := func(prefix, partition, offset string) brokers.Record {
		return record("", "failed", prefix+"topic=in", prefix+"partition="+partition, prefix+"offset="+offset)
	}

	BeforeEach(func() { start(false, true) })

	DescribeTable("knows a record that lost its token", func(r brokers.Record, by history.Attribution) {
		Expect(how(index, r)).To(Equal(by))
	},
		Entry("origin as text", origin("dead-letter-", "2", "0"), history.ByOrigin),
		Entry("origin in binary", origin("kafka_dlt-original-", "\x00\x00\x00\x02", string(binary.BigEndian.AppendUint64(nil, 0))), history.ByOrigin),
		Entry("the number as the key", record("123456789", "failed"), history.ByCorrelation),
		Entry("the number in a field", record("", `{"ref":123456789}`), history.ByCorrelation),
		Entry("the same bytes", record("", order), history.ByCopy),
		Entry("a copy written anew", record("", `{"error":{"was":{"quantity":2.0,"customerId":"C-1","orderId":"A-1"}}}`), history.ByCopy),
		Entry("a copy as text", record("", fmt.Sprintf(`{"was":%q}`, order)), history.ByCopy),
		Entry("a copy in base64", record("", `{"was":"`+encoded(order)+`"}`), history.ByCopy),
		Entry("only a copy in base64", record("", encoded(order)), history.ByCopy),
		Entry("an id", record("", `{"orderId":"A-1","status":"failed"}`), history.ByID),

		Entry("not another offset", origin("dead-letter-", "2", "1"), foreign),
		Entry("not another partition", origin("dead-letter-", "1", "0"), foreign),
		Entry("not an offset that is no number", origin("dead-letter-", "2", "unknown"), foreign),
		Entry("not the customer's other order", record("", `{"was":{"orderId":"A-2","customerId":"C-1"}}`), foreign),
		Entry("not a copy with another correlation id", record("", order, "trace=theirs"), foreign),
		Entry("not a copy of another run", record(attribution.NewTokens().Next(), order), foreign),
		Entry("not a stranger", record("", "failed"), foreign),
	)

	It("takes a copy only where the probe can have caused it", func() {
		r := record("", order)
		r.Address = "elsewhere"
		Expect(how(index, r)).To(Equal(foreign))
		r.Address = "audit"
		Expect(how(index, r)).To(Equal(history.ByCopy))
	})

	It("tells two trials of one payload apart by their tokens", func() {
		later := probe(index.Tokens.Next(), order)
		later.Alone = true
		index.Add(later, "later")
		owner, _ := index.Owner(record(token, order))
		Expect(owner).To(Equal("ours"))
		owner, _ = index.Owner(record("", order))
		Expect(owner).To(Equal("later"))
	})

	It("goes by key and payload where the headers are another probe's", func() {
		other := index.Tokens.Next()
		index.Add(probe(other, order), "other")
		owner, _ := index.Owner(record(token, token, scenarios.TokenHeader+"="+other))
		Expect(owner).To(Equal("ours"))
	})

	It("shares records without a token out among copies that are under way together", func() {
		index.Add(probe(index.Tokens.Next(), order), "copy")
		var owners []string
		for range 4 {
			owner, _ := index.Owner(record("", order))
			owners = append(owners, owner)
		}
		Expect(owners).To(HaveExactElements("ours", "copy", "ours", "copy"))
		index.Retire(token)
		owner, _ := index.Owner(record("", order))
		Expect(owner).To(Equal("copy"))
	})

	It("is sure of a copy only on a broker of its own, and while one probe had that payload", func() {
		start(true, false)
		Expect(how(index, record("", order))).To(Equal(history.BySoleCopy))
		index.Add(probe(index.Tokens.Next(), order), "copy")
		Expect(how(index, record("", order))).To(Equal(history.ByCopy))
	})

	It("goes by time only for a probe alone on a broker of its own, where tokens do not survive", func() {
		start(true, false)
		Expect(how(index, record("", "failed"))).To(Equal(foreign))
		start(true, true)
		Expect(how(index, record("", "failed"))).To(Equal(history.ByTime))
		Expect(how(index, record(token, "failed"))).To(Equal(history.ByToken))
		Expect(how(index, record("", "failed"))).To(Equal(foreign))
	})

	It("finds whose call a request is", func() {
		Expect(index.Holders([]byte("GET /orders/"+token), 0)).To(HaveExactElements("ours"))
		Expect(index.Holders([]byte("GET /orders/"+index.Tokens.Next()), 0)).To(BeEmpty())
	})

	It("gives a call to each probe whose token it holds, once", func() {
		other := index.Tokens.Next()
		index.Add(probe(other, order), "other")
		Expect(index.Holders([]byte(token+other+encoded(token)), 0)).To(ConsistOf("ours", "other"))
	})

	It("finds a token in every form that drivers send, in the read in which it ends", func() {
		bare := strings.ReplaceAll(token, "-", "")
		id := must(hex.DecodeString(bare))
		guid := append([]byte{id[3], id[2], id[1], id[0], id[5], id[4], id[7], id[6]}, id[8:]...)
		wide := strings.Join(strings.Split(token, ""), "\x00")
		for _, written := range []string{token, strings.ToUpper(token), bare, strings.ToUpper(bare), string(id), string(guid), wide} {
			data := []byte("insert " + written + " into")
			Expect(len(written)).To(BeNumerically("<=", attribution.LongestToken))
			Expect(index.Holders(data, len(data)-6)).To(HaveExactElements("ours"), "%q", written)
			Expect(index.Holders(data, len(data)-5)).To(BeEmpty())
			Expect(index.Holders(data[:len(data)-6], 0)).To(BeEmpty())
		}
	})
})

// forward passes a message on as some service might, with at least one of its parts.
func forward(sent brokers.Message, random *rand.Rand) brokers.Record {
	r, kept := record("", `{"error":"failed"}`), 1+random.IntN(7)
	if kept&1 != 0 {
		r.Key = sent.Key
	}
	if kept&2 != 0 {
		r.Headers = sent.Headers[random.IntN(2):]
	}
	if body := string(sent.Payload); kept&4 != 0 {
		forms := []string{body, `{"was":` + body + `}`, fmt.Sprintf(`{"was":%q}`, body), `{"was":"` + encoded(body) + `"}`, encoded(body)}
		r.Payload = []byte(forms[random.IntN(len(forms))])
	}
	return r
}

var _ = It("gives each of our records its owner, and no foreign record any", Label("property"), func() {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		index, otherRun := newIndex(false), attribution.NewTokens()
		body := func(id string) string {
			return fmt.Sprintf(`{"note":%q,"customerId":"C-1","orderId":%q}`, strings.Repeat("x", random.IntN(3)), id)
		}
		var ours []attribution.Probe
		for i := range 20 {
			ours = append(ours, probe(index.Tokens.Next(), body([]string{"$", fmt.Sprint("A-", i)}[i%2])))
			index.Add(ours[i], ours[i].Token)
			index.Published(ours[i].Token, brokers.Place{Address: "in", Position: brokers.PositionAt(int64(i))})
		}
		for range 100 {
			sent := ours[random.IntN(len(ours))]
			noise, twin := make([]byte, random.IntN(80)), probe(otherRun.Next(), body("A-1")).Message
			for i := range noise {
				noise[i] = byte(random.Uint32())
			}
			for _, r := range []brokers.Record{
				record(string(noise), string(noise), "original-offset="+string(noise)),
				forward(probe(fmt.Sprint("customer-", random.Int()), body(fmt.Sprint("B-", random.IntN(20)))).Message, random),
				forward(probe(otherRun.Next(), body("$")).Message, random),
				record(string(twin.Key), string(twin.Payload)),
				record("", body("B-1"), "original-topic=in", "original-partition=0", fmt.Sprint("original-offset=", 20+random.IntN(5))),
			} {
				Expect(how(index, r)).To(Equal(foreign), "seed %d: %q", seed, r.Message)
			}
			r := forward(sent.Message, random)
			owner, _ := index.Owner(r)
			Expect(owner).To(Equal(sent.Token), "seed %d: %q", seed, r.Message)
		}
	}
})
