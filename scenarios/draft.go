package scenarios

import (
	"bytes"
	"encoding/json"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// draft is a probe being put together. Its methods return changed copies.
type draft struct {
	index   int
	message *contract.Message
	// codec is nil when the payload's format cannot be read.
	codec        payload.Codec
	headerSchema *payload.Headers
	random       *rand.Rand

	value              any
	headers            map[string]any
	key                any
	correlation        *contract.Location
	fromExample, stale bool
}

// envelope drafts all but the payload: the required headers and the key, with tokens where they fit.
func (p *planner) envelope(index int) (draft, error) {
	message := Messages(p.Input)[index]
	names := fnv.New64a()
	names.Write([]byte(p.Name + "\x00" + message.Name))
	d := draft{index: index, message: message, random: rand.New(rand.NewPCG(p.options.Seed, names.Sum64())), key: Placeholder}
	d.codec, _ = p.codecs.Payload(message)
	var err error
	if d.headerSchema, err = p.codecs.Headers(message); err != nil {
		return d, err
	}
	if d.headers, err = d.headerSchema.Generate(d.random); err != nil {
		return d, err
	}
	if message.Key != nil {
		if d.key, err = p.keyFor(d); err != nil {
			return d, err
		}
	}
	d.correlation = p.correlationOf(d)
	// A service may rightly replace a request or trace id, so these only help to recognise records.
	for _, name := range d.headerSchema.Required() {
		if tracingName.MatchString(name) {
			d = d.withIfValid(contract.Location{Part: contract.InHeader, Path: []string{name}}, Placeholder)
		}
	}
	d = d.withIfValid(contract.Location{Part: contract.InHeader, Path: []string{TokenHeader}}, Placeholder)
	return p.addressed(d.withFreshIDs(contract.InHeader), contract.InHeader), nil
}

var messageIDName = regexp.MustCompile(`(?i)^(x.)?((ce|cloudEvents|message|msg|event|dedup(lication)?).?id|idempoten(cy|t).?(key|id|token))$`)

// IsMessageID reports whether a name is that of an id by which a service may skip duplicates.
func IsMessageID(name string) bool { return messageIDName.MatchString(name) }

// withFreshIDs puts the token in the ids of the message itself, so that a service which skips those that it has seen skips no probe.
// An id of what the message is about stays, since the service may have to know it.
func (d draft) withFreshIDs(part contract.Part) draft {
	object, _ := d.value.(map[string]any)
	names := slices.Sorted(maps.Keys(object))
	_, isEvent := object["specversion"]
	if part == contract.InHeader {
		names, isEvent = append(d.headerSchema.Named(), slices.Sorted(maps.Keys(d.headers))...), true
	}
	for _, name := range names {
		if IsMessageID(name) || isEvent && name == "id" {
			d = d.withIfValid(contract.Location{Part: part, Path: []string{name}}, tokenForms...)
		}
	}
	return d
}

var tokenForms = []any{Placeholder, json.Number(NumberPlaceholder), NumberPlaceholder}

// holdsInEveryTrial reports whether value is valid, and still is once a trial has filled in its number.
func holdsInEveryTrial(value any, valid func(any) bool) bool {
	const least, greatest = "100000000", "999999999"
	switch value {
	case NumberPlaceholder:
		return valid(value) && valid(least) && valid(greatest)
	case json.Number(NumberPlaceholder):
		return valid(value) && valid(json.Number(least)) && valid(json.Number(greatest))
	}
	return valid(value)
}

// addressed fills in the correlation id and the reply address, where they stand in the given part.
func (p *planner) addressed(d draft, part contract.Part) draft {
	if d.correlation != nil && d.correlation.Part == part {
		d = d.withIfValid(*d.correlation, tokenForms...)
	}
	if p.Reply != nil && p.Reply.AddressAt != nil && p.Reply.AddressAt.Part == part {
		d = d.with(*p.Reply.AddressAt, p.Reply.Channel.Address)
	}
	return d
}

var (
	correlationName = regexp.MustCompile(`(?i)correl`)
	tracingName     = regexp.MustCompile(`(?i)(request|trace|message|event|conversation).?id`)
)

func (p *planner) correlationOf(d draft) *contract.Location {
	if d.message.Correlation != nil {
		return d.message.Correlation
	}
	for _, name := range d.headerSchema.Required() {
		if correlationName.MatchString(name) {
			p.note("%s declares no correlationId; its required header %s is taken as one", d.message.Name, name)
			return &contract.Location{Part: contract.InHeader, Path: []string{name}, Position: d.message.Position}
		}
	}
	return nil
}

// validDraft takes the payload from the first valid example, or else generates it.
func (p *planner) validDraft(index int) (draft, error) {
	d, err := p.envelope(index)
	if err != nil {
		return d, err
	}
	if _, err := p.codecs.Payload(d.message); err != nil {
		return d, err
	}
	for _, example := range d.message.Examples {
		value, err := payload.ParseJSON(bytes.ReplaceAll(example.Payload, []byte(TokenName), []byte(Placeholder)))
		if err != nil || !d.accepts(value) {
			continue
		}
		d.value, d.fromExample = value, true
		for _, name := range slices.Sorted(maps.Keys(example.Headers)) {
			if stated, err := payload.ParseJSON(example.Headers[name]); err == nil {
				d = d.withIfValid(contract.Location{Part: contract.InHeader, Path: []string{name}}, stated)
			}
		}
		d = d.withFreshIDs(contract.InHeader).withFreshIDs(contract.InPayload)
		d.stale = holdsToken(asJSON(d.value)) && slices.ContainsFunc(d.textIDs(), func(name string) bool { return d.value.(map[string]any)[name] != Placeholder })
		return p.addressed(p.addressed(d, contract.InHeader), contract.InPayload), nil
	}
	if d.value, err = d.codec.Generate(d.random); err != nil {
		return d, err
	}
	return p.addressed(d.withFreshIDs(contract.InPayload), contract.InPayload), nil
}

func (d draft) accepts(value any) bool {
	if len(d.codec.Validate(value)) > 0 {
		return false
	}
	_, err := d.codec.Encode(value)
	return err == nil
}

func (d draft) with(location contract.Location, value any) draft {
	if location.Part == contract.InPayload {
		if changed, ok := payload.With(d.value, location.Path, value); ok {
			d.value = changed
		}
	} else if changed, ok := payload.With(d.headers, location.Path, value); ok {
		d.headers = changed.(map[string]any)
	}
	return d
}

// withIfValid sets the first of the values that keeps the draft valid.
func (d draft) withIfValid(location contract.Location, values ...any) draft {
	keepsValid := func(value any) bool {
		changed := d.with(location, value)
		if location.Part == contract.InPayload {
			return d.accepts(changed.value)
		}
		return len(d.headerSchema.ValidateValues(changed.headers)) == 0
	}
	for _, value := range values {
		if holdsInEveryTrial(value, keepsValid) {
			return d.with(location, value)
		}
	}
	return d
}

var idName = regexp.MustCompile(`(?i)^id$|_id$|(?-i:I)d$`)

// IsID reports whether a field's name is that of an identifier.
func IsID(name string) bool { return idName.MatchString(name) }

// textIDs gives the fields at the top of the payload that are ids, as text.
func (d draft) textIDs() []string {
	object, _ := d.value.(map[string]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(object)), func(name string) bool {
		_, isText := object[name].(string)
		return !isText || !IsID(name)
	})
}

// withTokenEverywhere puts the token in every id, also in those of JSON that a field holds as text.
func (d draft) withTokenEverywhere() draft {
	object, _ := d.value.(map[string]any)
	envelope, _ := d.codec.(interface {
		Embedded(string) *payload.JSONSchema
	})
	for _, name := range slices.Sorted(maps.Keys(object)) {
		text, _ := object[name].(string)
		value, err := payload.ParseJSON([]byte(text))
		if err != nil || envelope == nil {
			continue
		}
		if schema := envelope.Embedded(name); schema != nil {
			inner := draft{codec: payload.JSON(schema), value: value, random: d.random}.withTokenEverywhere()
			d = d.withIfValid(contract.Location{Part: contract.InPayload, Path: []string{name}}, string(asJSON(inner.value)))
		}
	}
	return d.withTokenIn(d.textIDs())
}

// withFreshIDsBelow also varies the ids that are numbers or nested, for a service that skips those which it has seen.
func (d draft) withFreshIDsBelow(path []string, value any) draft {
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		at := contract.Location{Part: contract.InPayload, Path: append(slices.Clip(path), name)}
		switch field := object[name].(type) {
		case map[string]any:
			d = d.withFreshIDsBelow(at.Path, field)
		case json.Number:
			if IsID(name) {
				d = d.withIfValid(at, json.Number(NumberPlaceholder))
			}
		case string:
			if IsID(name) {
				d = d.withIfValid(at, Placeholder)
			}
		}
	}
	return d
}

// withTokenIn puts the token in ids of the payload, which outlive lost keys and headers. An id
// that cannot hold it gets a new value, so that the service does not take one probe for a duplicate of another.
func (d draft) withTokenIn(names []string) draft {
	for _, name := range names {
		ids := []any{Placeholder}
		d.stale = false
		if generated, err := d.codec.Generate(d.random); err == nil {
			if id, found := payload.At(generated, []string{name}); found {
				ids = append(ids, id)
			}
		}
		d = d.withIfValid(contract.Location{Part: contract.InPayload, Path: []string{name}}, ids...)
	}
	return d
}

func (d draft) probe() Probe {
	probe := Probe{Message: d.index, Payload: asJSON(d.value), Key: asJSON(d.key), Correlation: d.correlation, Stale: d.stale}
	if len(d.headers) > 0 {
		probe.Headers = map[string]json.RawMessage{}
	}
	for name, value := range d.headers {
		probe.Headers[name] = asJSON(value)
	}
	return probe
}

// asJSON cannot fail: values hold only what JSON can.
func asJSON(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}
