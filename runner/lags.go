package runner

import (
	"sync"
	"time"

	"example.com/contract-test/runner/history"
)

// lagMeter tells a broker that has become slow from one that is far away.
type lagMeter struct {
	mutex    sync.Mutex
	quickest time.Duration
}

// lagged reports whether a request took much longer than the quickest of its kind.
func (m *lagMeter) lagged(span history.Span, atOnce time.Duration) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	took := span.To - span.From
	if m.quickest == 0 || took < m.quickest {
		m.quickest = took
	}
	return took > m.quickest+atOnce
}

func (o *operation) noteLag(meter *lagMeter, request history.Span) {
	if meter.lagged(request, o.judge.AtOnce()) {
		o.post(func() { o.history.Lags = append(o.history.Lags, request) })
	}
}
