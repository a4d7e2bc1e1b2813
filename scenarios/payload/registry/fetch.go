package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// mostReferences bounds the schemas fetched for one.
const mostReferences = 500

// Fetch gives the schema at a contract.Schema's RegistryPath: /subjects/NAME/versions/N or
// /schemas/ids/N, with or without /schema at the end. N may be "latest" for a subject.
func (c *Client) Fetch(ctx context.Context, path string) (*contract.Schema, error) {
	parts := regexp.MustCompile(`^/?(?:subjects/([^/]+)/versions/(latest|\d{1,9})|schemas/ids/(\d{1,9}))(?:/schema)?/?$`).FindStringSubmatch(path)
	if parts == nil {
		return nil, fmt.Errorf("%q is not a schema's path in a registry, such as /subjects/orders-value/versions/1", path)
	}
	if parts[3] != "" {
		return c.ByID(ctx, payload.ID(parts[3]))
	}
	subject, err := url.PathUnescape(parts[1])
	if err != nil {
		subject = parts[1]
	}
	version, err := strconv.Atoi(parts[2])
	if err != nil {
		version = latest
	}
	found, err := c.version(ctx, subject, version)
	if err != nil {
		return nil, err
	}
	return c.bundle(ctx, found.Schema)
}

const latest = -1

func (c *Client) version(ctx context.Context, subject string, version int) (sr.SubjectSchema, error) {
	found, err := c.api.SchemaByVersion(ctx, subject, version)
	if err = orEmpty(found, err); err != nil {
		which := "the latest version"
		if version != latest {
			which = "version " + strconv.Itoa(version)
		}
		return found, c.explain(ctx, fmt.Sprintf("fetch %s of the subject %q", which, subject), err)
	}
	return found, nil
}

// ByID gives the schema with an id. If there is none, the error wraps ErrNotFound.
func (c *Client) ByID(ctx context.Context, id payload.ID) (*contract.Schema, error) {
	var found sr.SubjectSchema
	var err error
	if number, isNumber := id.Number(); isNumber {
		found.Schema, err = c.api.SchemaByID(ctx, number)
	} else {
		found, err = c.api.SchemaByGUID(ctx, string(id))
	}
	if err = orEmpty(found, err); err != nil {
		return nil, c.explain(ctx, "fetch the schema with id "+string(id), err)
	}
	return c.bundle(ctx, found.Schema)
}

// orEmpty keeps any JSON that some other server answers from being read as a schema.
func orEmpty(found sr.SubjectSchema, err error) error {
	if err == nil && found.Schema.Schema == "" {
		return errors.New("its answer holds no schema; check that this is a schema registry's URL")
	}
	return err
}

// promised is version, for one that the registry itself has named. If that is missing the registry
// is at fault, so the error does not wrap ErrNotFound.
func (c *Client) promised(ctx context.Context, subject string, version int) (sr.SubjectSchema, error) {
	found, err := c.version(ctx, subject, version)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("the schema registry at %s %w: it names version %d of the subject %q, and does not have it", c.address, errFaulty, version, subject)
	}
	return found, err
}

func (c *Client) bundle(ctx context.Context, schema sr.Schema) (*contract.Schema, error) {
	return bundle(schema, func(reference sr.SchemaReference) (sr.SubjectSchema, error) {
		return c.promised(ctx, reference.Subject, reference.Version)
	})
}

// part is a schema under the name by which another refers to it.
type part struct{ name, source string }

// bundle makes schema self-contained.
func bundle(schema sr.Schema, fetch func(sr.SchemaReference) (sr.SubjectSchema, error)) (*contract.Schema, error) {
	var parts []part // each after those that it needs
	seen := map[string]bool{}
	var follow func(references []sr.SchemaReference) error
	follow = func(references []sr.SchemaReference) error {
		for _, reference := range references {
			if seen[reference.Name] {
				continue
			}
			if seen[reference.Name] = true; len(seen) > mostReferences {
				return fmt.Errorf("the schema refers to more than %d others", mostReferences)
			}
			found, err := fetch(reference)
			if err == nil {
				err = follow(found.References)
			}
			if err != nil {
				return err
			}
			parts = append(parts, part{reference.Name, found.Schema.Schema})
		}
		return nil
	}
	err := follow(schema.References)
	if err != nil {
		return nil, err
	}
	bundled := &contract.Schema{Format: contract.Avro, Source: schema.Schema}
	join := joinAvro
	switch schema.Type {
	case sr.TypeProtobuf:
		bundled.Format, join = contract.Protobuf, joinProtobuf
	case sr.TypeJSON:
		bundled.Format, join = contract.JSONSchema, joinJSON
	}
	if len(parts) > 0 {
		if err := join(bundled, parts); err != nil {
			return nil, fmt.Errorf("cannot join a schema of the registry with those it refers to: %w", err)
		}
	}
	return bundled, nil
}

func joinProtobuf(schema *contract.Schema, parts []part) error {
	schema.Imports = map[string]string{}
	for _, p := range parts {
		schema.Imports[p.name] = p.source
	}
	return nil
}

// joinAvro defines each named type where it is first used.
func joinAvro(schema *contract.Schema, parts []part) error {
	var cache avro.SchemaCache
	lax := avro.WithLaxNames(avro.JavaNaming)
	for _, p := range parts {
		if _, err := cache.Parse(p.source, lax); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	parsed, err := cache.Parse(schema.Source, lax)
	if err == nil {
		parsed, err = parsed.Root().Schema(lax)
	}
	if err == nil {
		schema.Source = parsed.String()
	}
	return err
}

// joinJSON puts each part among the definitions, with the name that it is referred to by as its $id.
func joinJSON(schema *contract.Schema, parts []part) error {
	root, err := payload.ParseJSON([]byte(schema.Source))
	if err != nil {
		return err
	}
	for _, p := range parts {
		value, err := payload.ParseJSON([]byte(p.source))
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		if object, ok := value.(map[string]any); ok {
			object["$id"] = p.name
			if target, refers := object["$ref"]; refers { // beside $ref, $id would not count
				object["allOf"] = []any{map[string]any{"$ref": target}}
				delete(object, "$ref")
			}
		}
		if joined, ok := payload.With(root, []string{"definitions", "registry " + p.name}, value); ok {
			root = joined
		}
	}
	source, err := json.Marshal(root)
	schema.Source = string(source)
	return err
}
