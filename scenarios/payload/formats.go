package payload

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"github.com/xeipuuv/gojsonschema"

	"example.com/contract-test/scenarios/payload/pattern"
)

// stringFormat is a value of the format keyword.
type stringFormat struct {
	phrase string
	// accepts is nil for a format that only guides the generator.
	accepts stringCheck
	sample  func(*rand.Rand) string
}

func formatNamed(name string) (stringFormat, bool) {
	library := func(checker gojsonschema.FormatChecker) stringCheck {
		return func(text string) bool { return checker.IsFormat(text) }
	}
	var f stringFormat
	switch name {
	case "date-time":
		f = stringFormat{"a date-time", isDateTime, moment(time.RFC3339)}
	case "date":
		f = stringFormat{"a date", isDate, moment(time.DateOnly)}
	case "time":
		f = stringFormat{"a time with an offset", isTime, moment("15:04:05Z")}
	case "duration":
		f = stringFormat{"an ISO 8601 duration", matching(durationPattern), numbered("PT%dS")}
	case "uuid":
		f = stringFormat{"a UUID", matching(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`), sampleUUID}
	case "email", "idn-email":
		f = stringFormat{"an email address", isEmail, numbered("user%d@example.com")}
	case "hostname":
		f = stringFormat{"a host name", library(gojsonschema.HostnameFormatChecker{}), numbered("host%d.example.com")}
	case "ipv4":
		f = stringFormat{"an IPv4 address", address(netip.Addr.Is4), numbered("192.0.2.%d")}
	case "ipv6":
		f = stringFormat{"an IPv6 address", address(netip.Addr.Is6), numbered("2001:db8::%d")}
	case "uri":
		f = stringFormat{"an absolute URI", escaped(library(gojsonschema.URIFormatChecker{})), sampleURI}
	case "uri-reference":
		f = stringFormat{"a URI reference", escaped(library(gojsonschema.URIReferenceFormatChecker{})), sampleURI}
	case "iri":
		f = stringFormat{"an absolute IRI", library(gojsonschema.URIFormatChecker{}), sampleURI}
	case "iri-reference":
		f = stringFormat{"an IRI reference", library(gojsonschema.URIReferenceFormatChecker{}), sampleURI}
	case "uri-template":
		f = stringFormat{"a URI template", matching(`^([^{} ]|\{[+#./;?&]?[\w%][\w%.,:*]*\})*$`), sampleURI}
	case "json-pointer":
		f = stringFormat{"a JSON Pointer", library(gojsonschema.JSONPointerFormatChecker{}), numbered("/items/%d")}
	case "relative-json-pointer":
		f = stringFormat{"a relative JSON Pointer", library(gojsonschema.RelativeJSONPointerFormatChecker{}), numbered("0/items/%d")}
	case "regex":
		f = stringFormat{"a regular expression", pattern.IsValid, numbered("^a{%d}$")}
	case "url":
		f.sample = sampleURI
	case "idn-hostname":
		f.sample = numbered("host%d.example.com")
	case "byte", "base64":
		f.sample = sampleBase64
	case bytesFormat:
		f = stringFormat{"bytes in base64", isBase64, sampleBase64}
	case "int32", "int64", "uint32", "uint64", "decimal", "number", "double", "float":
		f.sample = numbered("%d")
	}
	return f, f.sample != nil
}

const durationPattern = `^-?P(?!$)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?!$)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?$`

func matching(source string) stringCheck {
	return func(text string) bool {
		compiled, err := pattern.Compile(source)
		return err == nil && compiled.Matches(text)
	}
}

// escaped also refuses the characters that a URI holds only with a percent sign.
func escaped(accepts stringCheck) stringCheck {
	return func(text string) bool { return matching(`^[\w\-.~:/?#\[\]@!$&'()*+,;=%]*$`)(text) && accepts(text) }
}

func isDate(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

func isTime(text string) bool {
	if !matching(`^\d\d:\d\d:\d\d(\.\d+)?([zZ]|[+-]([01]\d|2[0-3]):[0-5]\d)$`)(text) {
		return false
	}
	isLeapSecond := text[6:8] == "60"
	if isLeapSecond {
		text = text[:6] + "59" + text[8:]
	}
	parsed, err := time.Parse("15:04:05Z07:00", strings.ToUpper(text))
	return err == nil && (!isLeapSecond || parsed.UTC().Format("15:04") == "23:59")
}

func isDateTime(text string) bool {
	date, clock, _ := strings.Cut(strings.Replace(text, "t", "T", 1), "T")
	return isDate(date) && isTime(clock)
}

// isEmail refuses the "Name <address>" form, which the library lets through.
func isEmail(text string) bool {
	return !strings.HasSuffix(text, ">") && gojsonschema.EmailFormatChecker{}.IsFormat(text)
}

func address(isOfFamily func(netip.Addr) bool) stringCheck {
	return func(text string) bool {
		parsed, err := netip.ParseAddr(text)
		return err == nil && isOfFamily(parsed) && parsed.Zone() == ""
	}
}

func numbered(format string) func(*rand.Rand) string {
	return func(random *rand.Rand) string { return fmt.Sprintf(format, 1+random.IntN(250)) }
}

// sampleTime does not read the clock, so that a seed gives the same value on any day.
func sampleTime(random *rand.Rand) time.Time {
	return time.Date(2025, 1, 1, 0, 0, random.IntN(365*24*60*60), 0, time.UTC)
}

func moment(layout string) func(*rand.Rand) string {
	return func(random *rand.Rand) string { return sampleTime(random).Format(layout) }
}

func isBase64(text string) bool {
	_, err := base64.StdEncoding.DecodeString(text)
	return err == nil
}

func sampleBase64(random *rand.Rand) string {
	return base64.StdEncoding.EncodeToString([]byte(word(random, 6)))
}

func sampleURI(random *rand.Rand) string { return "https://example.com/" + word(random, 6) }

func sampleUUID(random *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<12), random.IntN(1<<12), random.Int64N(1<<48))
}

func word(random *rand.Rand, length int) string {
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = byte('a' + random.IntN(26))
	}
	return string(letters)
}
