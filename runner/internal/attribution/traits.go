package attribution

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// A trait is a string that a probe and a record share if the record may be the probe's.

const (
	// deepestCopy bounds how far inside a record a copy of the probe is looked for.
	deepestCopy = 4
	// shortestCopy keeps payloads such as {} from matching everyone's records.
	shortestCopy = 8
)

func traitsOfProbe(probe Probe) []string {
	var traits []string
	if probe.Number != "" {
		traits = append(traits, "value:"+probe.Number)
	}
	if at := probe.Correlation; at != nil && at.Part == contract.InHeader {
		if id, found := probe.Message.Header(at.Path[0]); found {
			traits = append(traits, "header:"+at.Path[0]+"="+string(id))
		}
	} else if at != nil && len(at.Path) > 0 {
		if id, found := payload.At(probe.Value, at.Path); found {
			traits = append(traits, fieldTrait(at.Path[len(at.Path)-1], id))
		}
	}
	if len(probe.Message.Payload) >= shortestCopy {
		traits = append(traits, bytesTrait(probe.Message.Payload))
		if probe.Value != nil {
			traits = append(traits, valueTrait(probe.Value))
		}
	}
	object, _ := probe.Value.(map[string]any)
	for name, id := range object {
		if isID(name, id) {
			traits = append(traits, fieldTrait(name, id))
		}
	}
	return traits
}

func traitsOfRecord(message brokers.Message, value any) map[history.Attribution][]string {
	traits := map[history.Attribution][]string{
		history.ByCorrelation: {"value:" + string(message.Key)},
		history.ByCopy:        copyTraits(string(message.Payload)),
	}
	add := func(by history.Attribution, more ...string) { traits[by] = append(traits[by], more...) }
	for _, header := range message.Headers {
		add(history.ByCorrelation, "header:"+header.Name+"="+string(header.Value), "value:"+string(header.Value))
	}
	var walk func(name string, value any, depth int)
	walk = func(name string, value any, depth int) {
		if depth > deepestCopy {
			return
		}
		switch value := value.(type) {
		case map[string]any:
			add(history.ByCopy, valueTrait(value))
			for _, name := range slices.Sorted(maps.Keys(value)) {
				walk(name, value[name], depth+1)
			}
		case []any:
			add(history.ByCopy, valueTrait(value))
		case json.Number:
			add(history.ByCorrelation, "value:"+string(value))
			add(history.ByID, fieldTrait(name, value))
		case string:
			add(history.ByCorrelation, "value:"+value)
			add(history.ByID, fieldTrait(name, value))
			add(history.ByCopy, copyTraits(value)...)
			walk(name, embedded(value), depth+1)
		}
	}
	walk("", value, 0)
	return traits
}

// copyTraits are those of text that may be a probe's bytes, plain or in base64.
func copyTraits(text string) []string {
	traits := []string{bytesTrait([]byte(text))}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		traits = append(traits, bytesTrait(decoded))
	}
	return traits
}

// embedded gives the object that text spells in JSON, or nil.
func embedded(text string) any {
	if !strings.HasPrefix(text, "{") {
		return nil
	}
	value, _ := payload.ParseJSON([]byte(text))
	return value
}

func isID(name string, value any) bool {
	switch value.(type) {
	case string, json.Number:
		return scenarios.IsID(name)
	}
	return false
}

// idsAgree reports whether no id of the probe has another value anywhere in the record: one
// customer's other orders share the customer's id, but not the order's.
func idsAgree(probe, record any) bool {
	if text, isText := record.(string); isText {
		record = embedded(text)
	}
	sent, _ := probe.(map[string]any)
	object, _ := record.(map[string]any)
	for name, value := range object {
		if id, shared := sent[name]; shared && isID(name, id) && !payload.Equal(id, value) || !idsAgree(probe, value) {
			return false
		}
	}
	return true
}

func fieldTrait(name string, value any) string { return fmt.Sprintf("field:%s=%v", name, value) }

var seed = maphash.MakeSeed()

func bytesTrait(data []byte) string { return fmt.Sprint("bytes:", maphash.Bytes(seed, data)) }

func valueTrait(value any) string { return fmt.Sprint("copy:", hashValue(value)) }

// hashValue is the same for a value that was parsed and written again, in any order of keys.
func hashValue(value any) uint64 {
	var sum uint64
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, name), hashValue(member)})
		}
	case []any:
		for i, item := range value {
			sum += maphash.Comparable(seed, [2]uint64{uint64(i), hashValue(item)})
		}
	case json.Number:
		number, _ := value.Float64()
		sum = maphash.Comparable(seed, number)
	default:
		sum = maphash.Comparable(seed, value)
	}
	return sum
}
