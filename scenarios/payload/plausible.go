package payload

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

type meaning struct {
	// name fits the end of a field's name, in lower case with a space before each word.
	name   *regexp.Regexp
	sample func(*rand.Rand) string
}

// meanings say what a service is likely to parse text as, where the schema does not.
var meanings = sync.OnceValue(func() (all []meaning) {
	add := func(words string, sample func(*rand.Rand) string) {
		all = append(all, meaning{regexp.MustCompile(" (" + words + ")$"), sample})
	}
	always := func(text string) func(*rand.Rand) string { return func(*rand.Rand) string { return text } }
	for format, words := range map[string]string{
		"email": "e ?mail( address)?", "uri": "url|uri|link", "uuid": "uuid|guid", "date": "date|birthday", "date-time": "at|time ?stamp|(date)?time", "ipv4": "ip( address)?",
	} {
		f, _ := formatNamed(format)
		add(words, f.sample)
	}
	add("amount|price|total|cost|balance|fee", numbered("%d.50"))
	add("quantity|qty|count", numbered("%d"))
	add("currency( code)?", always("EUR"))
	add("country( code)?", always("DE"))
	add("(language|locale|lang)( code)?", always("en"))
	add("time ?zone", always("UTC"))
	// The range is set aside for fiction.
	add("(phone|mobile)( number)?", always("+12025550123"))
	add("zip( code)?|post(al)? ?code", always("10115"))
	return all
})

// plausibleText gives text that suits the name of its field, if that says what it holds.
func plausibleText(random *rand.Rand, path []string) (text string, found bool) {
	if len(path) == 0 {
		return "", false
	}
	name, before := " ", ' '
	for _, letter := range path[len(path)-1] {
		if unicode.IsUpper(letter) && unicode.IsLower(before) {
			name += " "
		}
		name, before = name+string(unicode.ToLower(letter)), letter
	}
	name = strings.NewReplacer("_", " ", "-", " ").Replace(name)
	if i := slices.IndexFunc(meanings(), func(m meaning) bool { return m.name.MatchString(name) }); i >= 0 {
		return meanings()[i].sample(random), true
	}
	return "", false
}

// variedText gives text of another make for each try, since a schema may forbid the plain one.
func variedText(random *rand.Rand, length, try int) string {
	alphabets := []string{"ABCDEFGHJKLMNPQRSTUVWXYZ", "123456789", "abcXYZ123", "abc-_XYZ123"}
	alphabet, text := alphabets[try%len(alphabets)], make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}
