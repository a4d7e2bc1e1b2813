package service

import (
	"bytes"
	"strings"
	"sync"
)

const (
	keptLines   = 30
	keptBytes   = 64 << 10
	longestLine = 500
)

// Log keeps the end of a program's output.
type Log struct {
	mutex sync.Mutex
	tail  []byte
	cut   bool
}

func (l *Log) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.tail = append(l.tail, data...); len(l.tail) > 2*keptBytes {
		l.tail, l.cut = bytes.Clone(l.tail[len(l.tail)-keptBytes:]), true
	}
	return len(data), nil
}

// Lines gives the last lines. Redact sees the text before any line is shortened, so that no part
// of a secret is left.
func (l *Log) Lines(redact func(string) string) []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	lines := strings.FieldsFunc(redact(string(l.tail)), func(r rune) bool { return r == '\n' || r == '\r' })
	if l.cut && len(lines) > 0 {
		lines = lines[1:]
	}
	lines = lines[max(0, len(lines)-keptLines):]
	for i, line := range lines {
		if len(line) > longestLine {
			lines[i] = strings.ToValidUTF8(line[:longestLine], "") + "..."
		}
	}
	return lines
}
