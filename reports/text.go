package reports

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Text makes foreign text safe to print. Control characters, bidirectional overrides and bytes that
// are not UTF-8 become visible escapes, and nothing is left that a CI runner reads as a command.
// Line breaks and tabs are kept.
func Text(s string) string {
	var safe strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(s, "\r\n", "\n")) {
		safe.WriteString(defuse(escape(line)))
	}
	return safe.String()
}

// oneLine is Text for a name or a phrase, which must not start a line of its own.
func oneLine(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Text(s), "\n", `\n`), "\t", `\t`)
}

func escape(s string) string {
	var safe strings.Builder
	safe.Grow(len(s))
	for len(s) > 0 {
		char, size := utf8.DecodeRuneInString(s)
		switch {
		case char == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, s[0])
		case printable(char):
			safe.WriteString(s[:size])
		case char < utf8.RuneSelf:
			fmt.Fprintf(&safe, `\x%02x`, char)
		case char <= 0xffff:
			fmt.Fprintf(&safe, `\u%04x`, char)
		default:
			fmt.Fprintf(&safe, `\U%08x`, char)
		}
		s = s[size:]
	}
	return safe.String()
}

// printable lets the two joiners through, since emoji and Persian words are written with them.
func printable(char rune) bool {
	return unicode.IsGraphic(char) || char == '\n' || char == '\t' || char == '\u200c' || char == '\u200d'
}

// defuse breaks the commands of CI runners in one line: "::" counts after any indent, and the
// others count anywhere.
func defuse(line string) string {
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		line = strings.Replace(line, ":", `\x3a`, 1)
	}
	return breakOpenings(line, `\x5b`)
}

// breakOpenings respells the bracket that opens a command of GitHub, Azure or TeamCity.
func breakOpenings(text, bracket string) string {
	if !strings.Contains(text, "##") {
		return text
	}
	for _, opening := range [...]string{"##", "##vso", "##teamcity"} {
		text = strings.ReplaceAll(text, opening+"[", opening+bracket)
	}
	return text
}

// clip cuts s to at most limit bytes, between characters, and marks the cut.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := limit - len("…")
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(s[end]); back++ {
		end--
	}
	return s[:end] + "…"
}

// columns is how wide s is on a terminal.
func columns(s string) int {
	total := 0
	for _, char := range s {
		switch kind := width.LookupRune(char).Kind(); {
		case char < utf8.RuneSelf:
			total++
		case unicode.In(char, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}

func pad(s string, to int) string {
	return s + strings.Repeat(" ", max(0, to-columns(s)))
}

// wrap breaks text at spaces into lines of at most limit columns. A longer word stays whole.
func wrap(text string, limit int) []string {
	var lines []string
	for paragraph := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		start, end, used := 0, 0, 0
		for word := range strings.SplitAfterSeq(paragraph, " ") {
			if used > 0 && used+columns(strings.TrimSuffix(word, " ")) > limit {
				lines = append(lines, strings.TrimRight(paragraph[start:end], " "))
				start, used = end, 0
			}
			end += len(word)
			used += columns(word)
		}
		lines = append(lines, paragraph[start:])
	}
	return lines
}

func seconds(d time.Duration) string {
	return fmt.Sprintf("%.2fs", d.Seconds())
}

// elapsed is a length of time that nobody needs to the hundredth.
func elapsed(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
