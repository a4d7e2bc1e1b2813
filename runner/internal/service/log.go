package service

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	shownLines, longestShown = 30, 500
	// lineCost stands for what a line takes beside its text.
	keptBytes, longestKept, lineCost = 4 << 20, 64 << 10, 48
)

// Log keeps the end of a program's output, with the time of each line.
type Log struct {
	mutex sync.Mutex
	lines []Line
	size  int
	// open is the line that is being written. One that grows too long is dropped whole, since a cut could split a secret.
	open    []byte
	tooLong bool
}

// Line is one line of output.
type Line struct {
	Text string
	At   time.Time
}

// EndsLine reports whether a character does.
func EndsLine(char rune) bool { return char == '\n' || char == '\r' }

func (l *Log) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for rest, now := data, time.Now(); len(rest) > 0; {
		end := bytes.IndexFunc(rest, EndsLine)
		if end < 0 {
			l.extend(rest)
			break
		}
		if l.extend(rest[:end]); len(l.open) > 0 {
			l.lines, l.size = append(l.lines, Line{string(l.open), now}), l.size+len(l.open)+lineCost
		}
		l.open, l.tooLong, rest = l.open[:0], false, rest[end+1:]
	}
	for ; l.size > keptBytes; l.lines = l.lines[1:] {
		l.size -= len(l.lines[0].Text) + lineCost
	}
	return len(data), nil
}

func (l *Log) extend(text []byte) {
	if l.tooLong = l.tooLong || len(l.open)+len(text) > longestKept; l.tooLong {
		l.open = l.open[:0]
	} else {
		l.open = append(l.open, text...)
	}
}

// Lines gives the last lines.
func (l *Log) Lines(redact func(string) string) []string {
	return l.Matching(func(Line) bool { return true }, redact)
}

// Matching gives the last lines that keep accepts. Redact sees each before it is shortened, so that no part of a secret is left.
func (l *Log) Matching(keep func(Line) bool, redact func(string) string) (texts []string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, line := range slices.Backward(append(slices.Clip(l.lines), Line{string(l.open), time.Now()})) {
		if len(texts) == shownLines || line.Text == "" || !keep(line) {
			continue
		}
		text := redact(line.Text)
		if len(text) > longestShown {
			text = strings.ToValidUTF8(text[:longestShown], "") + "..."
		}
		texts = append(texts, text)
	}
	slices.Reverse(texts)
	return texts
}
