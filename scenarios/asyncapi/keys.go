package asyncapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"example.com/contract-test/scenarios/asyncapi/tree"
)

// The spellings of what may be added to a receive operation.
const (
	retryKeys      = "retry x-retry x-specmatic-retry"
	deadLetterKeys = "deadLetter x-deadLetter x-specmatic-dlq"
	extensionKey   = "x-contract-test"
	policyKeys     = retryKeys + " " + deadLetterKeys + " " + extensionKey
)

// keySet is the keys of one kind of AsyncAPI object, separated by spaces.
type keySet struct {
	of string
	// A misspelling of a read key switches a check off. The ignored ones mean nothing to a test.
	read, ignored string
}

const describingKeys = "title summary description tags externalDocs"

var (
	documentKeys2   = keySet{"the document", "asyncapi channels defaultContentType", "id info servers components tags externalDocs $schema"}
	documentKeys3   = keySet{"the document", "asyncapi channels operations defaultContentType", "id info servers components $schema"}
	channelKeys2    = keySet{"a channel", "publish subscribe parameters bindings servers", "description deprecated"}
	channelKeys3    = keySet{"a channel", "address messages parameters bindings servers", describingKeys}
	operationKeys2  = keySet{"an operation", "message traits reply " + policyKeys, "operationId security bindings " + describingKeys}
	operationKeys3  = keySet{"an operation", "action channel messages traits reply " + policyKeys, "security bindings " + describingKeys}
	replyKeys       = keySet{"a reply", "address channel messages", "description"}
	messageKeys     = keySet{"a message", "payload payload: headers correlationId contentType schemaFormat bindings traits", "name messageId examples deprecated " + describingKeys}
	multiFormatKeys = keySet{"a schema with a schemaFormat", "schema schemaFormat", describingKeys}
)

func among(words, word string) bool {
	return strings.Contains(words, word) && slices.Contains(strings.Split(words, " "), word) && word != ""
}

// checkKeys reports the keys that an AsyncAPI object should not have.
func (l *loader) checkKeys(node *tree.Node, keys keySet) {
	for _, field := range node.Entries() {
		key := field.Key.Text
		if among(keys.read, key) || among(keys.ignored, key) {
			continue
		}
		isExtension := strings.HasPrefix(strings.ToLower(key), "x-")
		candidates := slices.DeleteFunc(strings.Fields(keys.read+" "+keys.ignored), func(known string) bool {
			return isExtension && !strings.HasPrefix(known, "x-")
		})
		meant, unknown := Closest(key, candidates), fmt.Sprintf("%s has no key %q", keys.of, key)
		// Others have extensions with names like ours, and their documents are not at fault.
		severity := Error
		if isExtension && meant != extensionKey && key != extensionKey && !resemblesRoute(field.Value) {
			severity = Warning
		}
		switch {
		case among(policyKeys, key):
			l.report(severity, field.Key.Position(), fmt.Sprintf("%s cannot stand in %s", key, keys.of), "move it to the receive operation")
		case among(keys.read, meant):
			l.report(severity, field.Key.Position(), unknown, didYouMean(meant))
		case among("dlq deadletterqueue deadlettertopic retries retrypolicy", fold(key)) && among(keys.read, extensionKey):
			l.report(severity, field.Key.Position(), unknown, "routes are declared with x-retry and x-deadLetter")
		case among("payload headers message messages publish subscribe operations", key):
			l.fail(field.Key, unknown, "check its indentation, and that it belongs to this version of AsyncAPI")
		case !isExtension:
			l.warn(field.Key, unknown+", so it is ignored", l.suggest(key, candidates, "remove it, or start its name with x-"))
		}
	}
}

func resemblesRoute(node *tree.Node) bool {
	return node.Reference() != nil || node.Get("channel") != nil || node.Get("strategy").Is(tree.Map)
}

// checkStrayPolicy reports a route that is indented too far, in a place where any key is allowed.
func (l *loader) checkStrayPolicy(node *tree.Node, where string) {
	for _, field := range node.Entries() {
		if key := field.Key.Text; key == extensionKey || among(policyKeys, key) && resemblesRoute(field.Value) {
			l.fail(field.Key, fmt.Sprintf("%s cannot stand in %s", key, where), "move it to the receive operation, level with its bindings")
		}
	}
}

// checkBesideReference reports keys that look as if they changed the target of a reference.
func (l *loader) checkBesideReference(node *tree.Node) {
	for _, field := range node.Fields {
		key := field.Key.Text
		message, remedy := fmt.Sprintf("%s is ignored beside $ref", key), "move it into what is referred to"
		if among(policyKeys, key) {
			l.fail(field.Key, message, remedy)
		} else if key != "$ref" && !among(describingKeys, key) && !strings.HasPrefix(key, "x-") {
			l.warn(field.Key, message, remedy)
		}
	}
}

// maxSuggestions keeps a document with a fault on every line from costing quadratic time.
const maxSuggestions = 200

// suggest gives a remedy that names the candidate that was meant, or else otherwise.
func (r *reporter) suggest(word string, candidates []string, otherwise string) string {
	if r.suggestions++; r.suggestions <= maxSuggestions {
		if meant := Closest(word, candidates); meant != "" {
			return didYouMean(meant)
		}
	}
	return otherwise
}

func didYouMean(word string) string { return fmt.Sprintf("did you mean %q?", word) }

// Closest is the candidate of which word is a plausible misspelling, or "".
func Closest(word string, candidates []string) string {
	best, bestDistance, folded := "", 3, fold(word)
	for _, candidate := range candidates {
		other := fold(candidate)
		if max(len(other)-len(folded), len(folded)-len(other)) > 2 || len(other) > 200 {
			continue
		}
		distance := levenshtein.ComputeDistance(folded, other)
		// Two edits make another word of a short one, unless they only swap letters.
		if distance < bestDistance && (distance < 2 || len(other) >= 8 || sortedLetters(folded) == sortedLetters(other)) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// fold drops what people vary freely: case, separators and the x- prefix.
func fold(word string) string {
	return strings.Map(func(letter rune) rune {
		if strings.ContainsRune("-_ ", letter) {
			return -1
		}
		return letter
	}, strings.TrimPrefix(strings.ToLower(word), "x-"))
}

func sortedLetters(word string) string {
	return string(slices.Sorted(slices.Values([]byte(word))))
}
