package discover

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// eachField visits the fields of nested objects, in the order of their names.
func eachField(value any, path []string, visit func(contract.Location, any)) {
	const deepest = 4
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		below := append(slices.Clip(path), name)
		if visit(contract.Location{Part: contract.InPayload, Path: below}, object[name]); len(below) < deepest {
			eachField(object[name], below, visit)
		}
	}
}

// copiesIn gives the places where a record holds its probe's payload, as runtime expressions.
func copiesIn(record history.Record, trial *history.Trial) []string {
	whole := []string{contract.Location{Part: contract.InPayload}.String()}
	if bytes.Equal(record.Payload, trial.Sent.Payload) {
		return whole
	}
	sent, err := payload.ParseJSON(trial.Sent.Payload)
	value, _ := payload.ParseJSON(record.Payload)
	if err == nil && payload.Equal(value, sent) {
		return whole
	}
	var places []string
	eachField(value, nil, func(at contract.Location, field any) {
		if err == nil && payload.Equal(field, sent) || len(trial.Sent.Payload) > 0 && field == string(trial.Sent.Payload) {
			places = append(places, at.String())
		}
	})
	return places
}

func (c course) records() []history.Record {
	if c.deadLetter == nil {
		return c.retries
	}
	return append(slices.Clone(c.retries), *c.deadLetter)
}

// originalOf gives the place where every retry message and dead letter holds the probe's payload, or "".
func originalOf(courses []course) string {
	var common []string
	first := true
	for _, c := range courses {
		for _, record := range c.records() {
			places := copiesIn(record, c.Trial)
			if first {
				common, first = places, false
			}
			common = slices.DeleteFunc(common, func(place string) bool { return !slices.Contains(places, place) })
		}
	}
	return append(common, "")[0]
}

// numbersIn gives the whole numbers of a message, by their runtime expressions.
func numbersIn(record history.Record) map[string]int64 {
	numbers := map[string]int64{}
	for _, header := range record.Headers {
		if number, isNumber := payload.HeaderInteger(header.Value); isNumber {
			numbers[contract.Location{Part: contract.InHeader, Path: []string{header.Name}}.String()] = number
		}
	}
	value, _ := payload.ParseJSON(record.Payload)
	eachField(value, nil, func(at contract.Location, field any) {
		if text, isNumber := field.(json.Number); isNumber {
			if number, err := text.Int64(); err == nil {
				numbers[at.String()] = number
			}
		}
	})
	return numbers
}

var counterName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)attempt|retr(y|ies)|tries|deliver`) })

// counterOf gives the place where retry messages count, or "". An offset may rise by one too, but
// does not start anew for each probe.
func counterOf(courses []course) string {
	if len(courses[0].retries) == 0 {
		return ""
	}
	var found string
	starts := numbersIn(courses[0].retries[0])
	for _, place := range slices.Sorted(maps.Keys(starts)) {
		counts := starts[place] >= 0 && starts[place] <= 2 && !strings.Contains(strings.ToLower(place), "offset")
		for _, c := range courses {
			for k, record := range c.retries {
				number, present := numbersIn(record)[place]
				counts = counts && present && number == starts[place]+int64(k)
			}
		}
		_, stated := numbersIn(courses[0].Sent)[place]
		switch named := counterName().MatchString(place); {
		case counts && named && (len(courses[0].retries) > 1 || !stated):
			return place
		case counts && found == "" && len(courses[0].retries) > 1:
			found = place
		}
	}
	return found
}

// countIn gives the number that a dead letter calls its count of attempts or retries, or zero.
func countIn(deadLetter history.Record) int {
	numbers := numbersIn(deadLetter)
	for _, place := range slices.Sorted(maps.Keys(numbers)) {
		if counterName().MatchString(place) && numbers[place] > 0 && numbers[place] <= MostRetries {
			return int(numbers[place])
		}
	}
	return 0
}

// Form is what the records of one route have in common. It holds names, and never a value.
type Form struct {
	JSON bool
	// Fields gives the JSON type of each field of an envelope. A type that varied is "".
	Fields map[string]string
	// Correlation is where the records keep the probe's correlation id, or "".
	Correlation string
}

func (e Evidence) formOf(courses []course, pick func(course) []history.Record) Form {
	form := Form{JSON: true, Fields: map[string]string{}}
	correlation := e.Operation.Scenario(courses[0].Probe).Probe.Correlation
	kept := correlation != nil && correlation.Part == contract.InHeader
	for _, c := range courses {
		for _, record := range pick(c) {
			if kept {
				sent, wasSent := c.Sent.Header(correlation.Path[0])
				got, _ := record.Header(correlation.Path[0])
				kept = wasSent && bytes.Equal(sent, got)
			}
			if slices.Contains(copiesIn(record, c.Trial), contract.Location{Part: contract.InPayload}.String()) {
				form.JSON = form.JSON && json.Valid(record.Payload)
				continue
			}
			value, err := payload.ParseJSON(record.Payload)
			form.JSON = form.JSON && err == nil
			object, _ := value.(map[string]any)
			sent, _ := payload.ParseJSON(c.Sent.Payload)
			for name, field := range object {
				// The probe's own fields are no envelope's, and in poison they have any type.
				if _, own := payload.At(sent, []string{name}); own {
					continue
				}
				kind := typeOf(field)
				if earlier, seen := form.Fields[name]; seen && earlier != kind {
					kind = ""
				}
				form.Fields[name] = kind
			}
		}
	}
	if kept {
		form.Correlation = correlation.String()
	}
	return form
}

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case json.Number:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return ""
}
