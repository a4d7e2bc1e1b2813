package payload

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"
	"uuid"

	"github.com/twmb/avro"
)

// avroCodec is Avro's binary encoding.
type avroCodec struct {
	*JSONSchema
	wire *avro.Schema
	root *avroType
}

func compileAvro(source string) (*avroCodec, error) {
	options := []avro.SchemaOpt{avro.WithLaxNames(avro.JavaNaming)}
	// These come out as the numbers and bytes that they are on the wire.
	for _, logicalType := range []string{"time-millis", "time-micros", "duration"} {
		options = append(options, avro.CustomType{LogicalType: logicalType})
	}
	for _, logicalType := range []string{"date", "timestamp-millis", "timestamp-micros", "timestamp-nanos",
		"local-timestamp-millis", "local-timestamp-micros", "local-timestamp-nanos"} {
		options = append(options, avro.CustomType{LogicalType: logicalType, Decode: decodeAvroTime})
	}
	wire, err := avro.Parse(source, options...)
	if err != nil {
		return nil, fmt.Errorf("not an Avro schema: %s", strings.TrimPrefix(err.Error(), "avro: "))
	}
	root := avroTypes{}.read(wire.Root(), "")
	return &avroCodec{newJSONSchema(root.node, nil), wire, root}, nil
}

// Break gives nothing: what breaks an Avro schema cannot be written with it.
func (*avroCodec) Break(any) []Broken { return nil }

func (c *avroCodec) Garble(token string) []Garbled { return refused(c, endlessVarint(token)) }

func (c *avroCodec) Encode(value any) ([]byte, error) {
	if err := encodable(c.JSONSchema, value); err != nil {
		return nil, err
	}
	// Appending to an empty slice keeps an empty body from becoming a tombstone.
	return c.wire.AppendEncode([]byte{}, c.native(c.root, value))
}

func (c *avroCodec) Decode(data []byte) (any, error) {
	var native any
	rest, err := c.wire.Decode(data, &native)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes follow the value", len(rest))
	}
	if err == nil && nestsDeeper(native, maxNesting) {
		err = errTooDeep
	}
	if err != nil {
		return nil, undecodable("Avro", data, err)
	}
	return mapLeaves(native, plainAvroLeaf), nil
}

// native gives the library's form of a value that t accepts.
func (c *avroCodec) native(t *avroType, value any) any {
	switch t.Type {
	case "record", "error":
		record := map[string]any{}
		for name, field := range value.(map[string]any) {
			record[name] = c.native(t.fields[name], field)
		}
		return record
	case "map":
		entries := map[string]any{}
		for key, entry := range value.(map[string]any) {
			entries[key] = c.native(t.element, entry)
		}
		return entries
	case "array":
		items := []any{}
		for _, item := range value.([]any) {
			items = append(items, c.native(t.element, item))
		}
		return items
	case "union":
		for _, branch := range t.branches {
			if value != nil && c.validator().accepts(value, branch.node) {
				return map[string]any{branch.tag: c.native(branch, value)}
			}
		}
		return nil
	}
	return t.nativeLeaf(value)
}

func (t *avroType) nativeLeaf(value any) any {
	text, isText := value.(string)
	switch {
	case t.logical() == "decimal":
		return ratOf(value.(json.Number))
	case t.logical() == "uuid" && t.Type == "fixed":
		return [16]byte(uuid.MustParse(text))
	case t.Type == "bytes" || t.Type == "fixed":
		return bytesOf(value)
	case t.Type == "float" || t.Type == "double":
		return floatOf(value)
	case t.Type != "int" && t.Type != "long":
		return value
	case !isText:
		return int64Of(value)
	case t.logical() == "date":
		text += "T00:00:00Z"
	}
	moment, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		return text // a leap second, which the library refuses with the field's name
	}
	return moment
}

func plainAvroLeaf(native any) any {
	switch native := native.(type) {
	case int32:
		return integer(native)
	case int64:
		return integer(native)
	case float32:
		return floatValue(float64(native), 32)
	case float64:
		return floatValue(native, 64)
	case []byte:
		return base64.StdEncoding.EncodeToString(native)
	case [16]byte:
		return uuid.UUID(native).String()
	case *big.Rat:
		return numberOf(native)
	}
	return native
}

// decodeAvroTime gives RFC 3339 text, or the number if that is past the years which it can write.
func decodeAvroTime(native any, schema *avro.SchemaNode) (any, error) {
	var moment time.Time
	layout := time.RFC3339Nano
	switch count := native.(type) {
	case int32:
		moment, layout = time.Unix(int64(count)*24*60*60, 0), time.DateOnly
	case int64:
		switch {
		case strings.HasSuffix(schema.LogicalType, "millis"):
			moment = time.UnixMilli(count)
		case strings.HasSuffix(schema.LogicalType, "micros"):
			moment = time.UnixMicro(count)
		default:
			moment = time.Unix(0, count)
		}
	}
	if moment = moment.UTC(); !schema.OkLogicalType() || moment.Year() < 0 || moment.Year() > 9999 {
		return native, nil
	}
	return moment.Format(layout), nil
}
