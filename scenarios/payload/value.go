package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxNesting is how deep a value may nest, in any format.
const maxNesting = 500

var errTooDeep = fmt.Errorf("nested more than %d levels deep", maxNesting)

// ParseJSON reads exactly one JSON value.
func ParseJSON(data []byte) (any, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not JSON: not valid UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return nil, errors.New("not JSON: empty")
	} else if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("not JSON: more follows the value that ends at byte %d", end)
	}
	if nestsDeeper(value, maxNesting) {
		return nil, errTooDeep
	}
	return value, nil
}

func nestsDeeper(value any, levels int) bool {
	deeper := func(child any) bool { return nestsDeeper(child, levels-1) }
	switch value := value.(type) {
	case []any:
		return levels == 0 || slices.ContainsFunc(value, deeper)
	case map[string]any:
		for _, child := range value {
			if levels == 0 || deeper(child) {
				return true
			}
		}
		return levels == 0
	}
	return false
}

func marshalJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// Equal compares by value: 1.0 equals 1, and integers are exact at any size.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || parseDecimal(a) == parseDecimal(b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	}
	return a == b
}

// At gives what path leads to. Its segments are those of a JSON Pointer, unescaped.
func At(value any, path []string) (any, bool) {
	for _, segment := range path {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[segment]
		case []any:
			var i int
			if i, found = indexIn(parent, segment); found {
				value = parent[i]
			}
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

func indexIn(array []any, segment string) (int, bool) {
	i, err := strconv.Atoi(segment)
	return i, err == nil && i >= 0 && i < len(array) && strconv.Itoa(i) == segment
}

// With gives a copy of value that has v at path. It creates objects that are missing or null, and
// fails where the path runs into a scalar or past the end of an array.
func With(value any, path []string, v any) (any, bool) {
	if len(path) == 0 {
		return v, true
	}
	switch parent := value.(type) {
	case nil:
		return With(map[string]any{}, path, v)
	case map[string]any:
		if child, ok := With(parent[path[0]], path[1:], v); ok {
			changed := make(map[string]any, len(parent)+1)
			maps.Copy(changed, parent)
			changed[path[0]] = child
			return changed, true
		}
	case []any:
		if i, found := indexIn(parent, path[0]); found {
			if child, ok := With(parent[i], path[1:], v); ok {
				changed := slices.Clone(parent)
				changed[i] = child
				return changed, true
			}
		}
	}
	return nil, false
}

// mapLeaves gives a deep copy of value with each scalar passed through change.
func mapLeaves(value any, change func(any) any) any {
	switch value := value.(type) {
	case []any:
		changed := make([]any, len(value))
		for i, child := range value {
			changed[i] = mapLeaves(child, change)
		}
		return changed
	case map[string]any:
		changed := make(map[string]any, len(value))
		for name, child := range value {
			changed[name] = mapLeaves(child, change)
		}
		return changed
	}
	return change(value)
}

func clone(value any) any { return mapLeaves(value, func(leaf any) any { return leaf }) }

// typeOf gives the JSON Schema type of value, with "number" for integers too.
func typeOf(value any) string {
	switch value.(type) {
	case bool:
		return "boolean"
	case string:
		return "string"
	case json.Number:
		return "number"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// below gives path with one more segment, sharing no memory with it.
func below(path []string, segment string) []string { return append(slices.Clip(path), segment) }

// excerpt gives the start of value as JSON.
func excerpt(value any) string {
	text, err := marshalJSON(value)
	if err != nil {
		return shorten(fmt.Sprint(value))
	}
	return shorten(string(text))
}

func shorten(text string) string {
	const most = 60
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
