package registry_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
	"example.com/contract-test/scenarios/payload/registry"
)

func TestRegistry(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Registry")
}

const avroOrder = `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"id","type":"string"},{"name":"count","type":"long"}]}`

func avroMessage() *contract.Message {
	return &contract.Message{Name: "order", Payload: &contract.Schema{Format: contract.Avro, Source: avroOrder}}
}

func protobufMessage() *contract.Message {
	return &contract.Message{Name: "order", Payload: &contract.Schema{
		Format: contract.Protobuf,
		Source: `syntax = "proto3"; package shop; import "price.proto"; import "google/protobuf/timestamp.proto";
			message Line { string sku = 1; Price price = 2; }
			message Order { string id = 1; int64 count = 2; repeated Line lines = 3; google.protobuf.Timestamp placed = 4; }`,
		Imports: map[string]string{"price.proto": `syntax = "proto3"; package shop; message Price { int32 cents = 1; }`},
	}}
}

func jsonMessage() *contract.Message {
	return &contract.Message{Name: "order", Payload: &contract.Schema{Format: contract.JSONSchema,
		Source: `{"title":"Order","type":"object","required":["id","count"],"properties":{"id":{"type":"string"},"count":{"type":"integer"}}}`}}
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func embedded() (*registry.Embedded, *registry.Client) {
	server := must(registry.Start(0))
	DeferCleanup(server.Close)
	return server, must(registry.New(registry.Config{URL: server.URL(), Register: true}))
}

var _ = Describe("Client", func() {
	ctx := context.Background()
	var store *srfake.Registry
	var client *registry.Client
	BeforeEach(func() {
		store = srfake.New()
		DeferCleanup(store.Close)
		client = must(registry.New(registry.Config{URL: store.URL()}))
	})
	put := func(subject string, kind sr.SchemaType, source string, references ...sr.SchemaReference) payload.ID {
		id, _, err := store.RegisterSchema(subject, sr.Schema{Type: kind, Schema: source, References: references})
		Expect(err).NotTo(HaveOccurred())
		return payload.NumberID(id)
	}

	DescribeTable("fetches by path", func(path string) {
		put("orders-value", sr.TypeAvro, avroOrder)
		Expect(client.Fetch(ctx, path)).To(Equal(avroMessage().Payload))
	}, Entry(nil, "/subjects/orders-value/versions/1/schema"), Entry(nil, "subjects/orders-value/versions/latest"), Entry(nil, "/schemas/ids/1"))

	It("refuses a path that is not a schema's", func() {
		Expect(client.Fetch(ctx, "/config")).Error().To(MatchError(ContainSubstring("not a schema's path")))
	})

	DescribeTable("follows references", func(kind sr.SchemaType, name, referred, source string) {
		put("price", kind, referred)
		id := put("orders-value", kind, source, sr.SchemaReference{Name: name, Subject: "price", Version: 1})
		codec := must(payload.For(&contract.Message{Payload: must(client.ByID(ctx, id))}))
		Expect(codec.Validate(must(payload.ParseJSON([]byte(`{"price":{"cents":1}}`))))).To(BeEmpty())
		Expect(codec.Validate(must(payload.ParseJSON([]byte(`{"price":{"cents":"1"}}`))))).To(ConsistOf(HaveField("Path", []string{"price", "cents"})))
	},
		Entry("of Avro", sr.TypeAvro, "shop.Price", `{"type":"record","name":"shop.Price","fields":[{"name":"cents","type":"int"}]}`,
			`{"type":"record","name":"Order","fields":[{"name":"price","type":"shop.Price"}]}`),
		Entry("of Protobuf", sr.TypeProtobuf, "price.proto", `syntax = "proto3"; message Price { int32 cents = 1; }`,
			`syntax = "proto3"; import "price.proto"; message Order { Price price = 1; }`),
		Entry("of JSON Schema", sr.TypeJSON, "price.json", `{"$ref":"#/definitions/p","definitions":{"p":{"properties":{"cents":{"type":"integer"}}}}}`,
			`{"$id":"https://example.com/order.json","properties":{"price":{"$ref":"price.json"}}}`),
	)

	It("finds the version that fits, whatever its comments", func() {
		id := put("orders-value", sr.TypeAvro, strings.Replace(avroOrder, `"name":"id"`, `"doc":"Ours","name":"id"`, 1))
		put("orders-value", sr.TypeAvro, strings.Replace(avroOrder, `"long"`, `"int"`, 1))
		Expect(client.Framing(ctx, "orders", avroMessage(), contract.InPayload)).To(HaveField("ID", id))
	})

	It("registers nothing unless asked", func() {
		_, err := client.Framing(ctx, "orders", avroMessage(), contract.InPayload)
		Expect(err).To(And(MatchError(registry.ErrNotFound), MatchError(ContainSubstring(`subject "orders-value"`))))
		Expect(store.SubjectExists("orders-value")).To(BeFalse())

		put("orders-value", sr.TypeAvro, `"string"`)
		Expect(client.Framing(ctx, "orders", avroMessage(), contract.InPayload)).Error().To(MatchError(ContainSubstring("no version")))
		_, added := store.GetSchema("orders-value", 2)
		Expect(added).To(BeFalse())
	})

	It("prefers the JSON Schema that takes the contract's messages to a newer one", func() {
		id := put("orders-value", sr.TypeJSON, jsonMessage().Payload.Source)
		put("orders-value", sr.TypeJSON, `{"required":["tenant"]}`)
		Expect(client.Framing(ctx, "orders", jsonMessage(), contract.InPayload)).To(HaveField("ID", id))
		only := put("other-value", sr.TypeJSON, `{"required":["tenant"]}`)
		Expect(client.Framing(ctx, "other", jsonMessage(), contract.InPayload)).To(HaveField("ID", only))
	})

	It("sends a key bare only if it has no subject", func() {
		keyed := &contract.Message{Key: avroMessage().Payload}
		Expect(client.ID(ctx, "plain", keyed, contract.InKey)).To(BeEmpty())
		put("orders-key", sr.TypeAvro, `"long"`)
		Expect(client.ID(ctx, "orders", keyed, contract.InKey)).Error().To(MatchError(ContainSubstring(`no version of the subject "orders-key" fits`)))
	})

	DescribeTable("does not read a broken answer as a schema that is missing", func(answer, says string) {
		put("orders-value", sr.TypeAvro, avroOrder)
		store.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
			if request.URL.Path == "/schemas/ids/1" {
				fmt.Fprint(w, answer)
			}
			return request.URL.Path == "/schemas/ids/1"
		})
		Expect(client.ByID(ctx, "1")).Error().To(And(Satisfy(registry.Unavailable), Not(MatchError(registry.ErrNotFound)), MatchError(ContainSubstring(says))))
	},
		Entry("with a reference to nothing", `{"schema":"\"Price\"","references":[{"name":"Price","subject":"gone","version":1}]}`, `subject "gone"`),
		Entry("with no schema", `{"status":"ok"}`, "holds no schema"),
	)

	DescribeTable("registers once when asked", func(message *contract.Message) {
		_, client := embedded()
		id := must(client.Framing(ctx, "orders", message, contract.InPayload)).ID
		Expect(client.ByID(ctx, id)).To(Equal(message.Payload))
		Expect(client.Framing(ctx, "orders", message, contract.InPayload)).To(HaveField("ID", id))
	}, Entry("Avro", avroMessage()), Entry("Protobuf", protobufMessage()), Entry("JSON Schema", jsonMessage()))

	DescribeTable("logs in", func(header string, config registry.Config, user string) {
		guarded := srfake.New(srfake.WithAuth(header))
		DeferCleanup(guarded.Close)
		config.URL = strings.Replace(guarded.URL(), "//", "//"+user, 1)
		Expect(must(registry.New(config)).ByID(ctx, "1")).Error().To(MatchError(registry.ErrNotFound))
		Expect(must(registry.New(registry.Config{URL: guarded.URL()})).ByID(ctx, "1")).Error().To(MatchError(registry.ErrRefused))
	},
		Entry("with a password", "Basic bWU6c2VjcmV0", registry.Config{Username: "me", Password: "secret"}, ""),
		Entry("with a password in the URL", "Basic bWU6c2VjcmV0", registry.Config{}, "me:secret@"),
		Entry("with a token", "Bearer secret", registry.Config{Token: "secret"}, ""),
	)

	It("trusts the certificates that it is given, and no others", func() {
		server := httptest.NewUnstartedServer(store.Handler())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		DeferCleanup(server.Close)
		Expect(must(registry.New(registry.Config{URL: server.URL})).ByID(ctx, "1")).Error().To(MatchError(ContainSubstring("certificate")))
		roots := x509.NewCertPool()
		roots.AddCert(server.Certificate())
		Expect(must(registry.New(registry.Config{URL: server.URL, TLS: &tls.Config{RootCAs: roots}})).ByID(ctx, "1")).Error().To(MatchError(registry.ErrNotFound))
	})

	DescribeTable("names the cause and no secret", func(status int, cause error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"message":"secret, %s"}`, r.Header.Get("Authorization"))
		}))
		DeferCleanup(server.Close)
		if status == 0 {
			server.Close()
		}
		_, err := must(registry.New(registry.Config{URL: strings.Replace(server.URL, "//", "//me:secret@", 1)})).ByID(ctx, "1")
		Expect(err).To(MatchError(cause))
		Expect(err.Error()).To(And(ContainSubstring(server.URL), Not(MatchRegexp("secret|bWU6c2VjcmV0"))))
	},
		Entry("when it is down", 0, registry.ErrDown), Entry("when it fails", 503, registry.ErrDown),
		Entry("when it is no registry", 404, registry.ErrDown), Entry("when it refuses", 403, registry.ErrRefused),
	)

	It("does not repeat a URL that it cannot read", func() {
		Expect(registry.New(registry.Config{URL: "https://me:sec/ret@localhost"})).Error().To(MatchError(Not(ContainSubstring("sec/ret"))))
	})
})

var _ = Describe("Embedded", func() {
	It("answers a registration with a GUID, and serves the schema under it", func(ctx context.Context) {
		server, client := embedded()
		var registered struct{ GUID payload.ID }
		Expect(must(sr.NewClient(sr.URLs(server.URL()))).Do(ctx, http.MethodPost, "/subjects/shop%2Forders/versions", sr.Schema{Schema: avroOrder}, &registered)).To(Succeed())
		Expect(client.ByID(ctx, registered.GUID)).To(Equal(avroMessage().Payload))
		Expect(registered.GUID).To(HaveLen(36))
		Expect(server.Called()).To(BeTrue())
	})

	It("does not count a call to another vendor's API", func(ctx context.Context) {
		server, _ := embedded()
		Expect(must(sr.NewClient(sr.URLs(server.URL()))).Do(ctx, http.MethodGet, "/apis/registry/v3/ids/contentIds/1", nil, nil)).NotTo(Succeed())
		Expect(server.Called()).To(BeFalse())
	})
})

var _ = DescribeTable("Subject", func(message *contract.Message, strategy string, part contract.Part, subject string) {
	message.Registry.LookupStrategy = strategy
	Expect(registry.Subject("orders", message, part)).To(Equal(subject))
},
	Entry("by default", avroMessage(), "", contract.InPayload, "orders-value"),
	Entry("of a key", avroMessage(), "TopicIdStrategy", contract.InKey, "orders-key"),
	Entry("by Avro name", avroMessage(), "io.confluent.kafka.serializers.subject.RecordNameStrategy", contract.InPayload, "shop.Order"),
	Entry("by topic and Protobuf name", protobufMessage(), "TopicRecordNameStrategy", contract.InPayload, "orders-shop.Order"),
	Entry("by title", jsonMessage(), "RecordNameStrategy", contract.InPayload, "Order"),
)
