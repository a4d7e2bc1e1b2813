package reports

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/verdict"
)

const (
	longestPayload = 16 << 10
	longestHeader  = 2 << 10
	// Indenting costs the square of the depth.
	mostBrackets = 500
	mostTicks    = 8
)

// chart is one trial on a linear time axis that starts when the probe was sent.
type chart struct {
	Number  int
	Shown   bool
	Account string
	Surplus int
	Ticks   []string
	Rows    []chartRow
}

type chartRow struct {
	Label, Allowed, Seen, Mark, Sign string
	Status                           verdict.Status
	// Band and Dot place the window and the record. Cut marks a window that outlasts the axis.
	Band, Dot template.CSS
	Cut       bool
	Record    *chartRecord
}

type chartRecord struct {
	Fields, Headers []remark
	Payload         string
}

func chartOf(judged verdict.Trial, trial *history.Trial, decode decoding) chart {
	c := chart{Account: trialAccount(judged, trial)}
	steps := withUnlisted(judged.Timeline, trial)
	axis := axisOf(steps)
	c.Ticks = axis.labels()
	if trial != nil {
		c.Surplus = trial.Surplus
		c.Rows = append(c.Rows, chartRow{Label: "probe", Seen: seconds(0), Mark: "sent", Dot: "left:0", Record: chartRecordOf(&trial.Sent, decode)})
	}
	for _, step := range steps {
		row := chartRow{Label: step.Label, Mark: markText(step), Record: chartRecordOf(stepRecord(step, trial), decode)}
		_, row.Allowed, row.Seen = stepTimes(step)
		if step.Mark != "" {
			row.Sign, row.Status = markSign(step.Mark).text, markStatus(step.Mark)
		}
		if window := step.Window; window != nil {
			from := axis.percent(window.From)
			row.Band = template.CSS(fmt.Sprintf("left:%.2f%%;width:%.2f%%", from, axis.percent(window.To)-from))
			row.Cut = axis.ticks*axis.step < window.To.Seconds()
		}
		if step.At != nil {
			row.Dot = template.CSS(fmt.Sprintf("left:%.2f%%", axis.percent(*step.At)))
		}
		c.Rows = append(c.Rows, row)
	}
	return c
}

// withUnlisted adds the records that no step stands for, so that every one can be opened.
func withUnlisted(timeline []verdict.Step, trial *history.Trial) []verdict.Step {
	if trial == nil {
		return timeline
	}
	steps := timeline[:len(timeline):len(timeline)]
	listed := map[int]bool{}
	for _, step := range timeline {
		listed[step.Record] = true
	}
	for i, record := range trial.Records {
		if !listed[i] {
			steps = append(steps, verdict.Step{Label: record.Address, At: new(record.At - trial.Sent.At), Record: i})
		}
	}
	return steps
}

// axis is a number of equal steps, each of a round number of seconds.
type axis struct{ step, ticks float64 }

// axisOf covers all that was seen or due. A far deadline that was met is left to run off the end,
// where it would otherwise squeeze the retries into a corner.
func axisOf(steps []verdict.Step) axis {
	end := 0.1
	for _, step := range steps {
		if step.At != nil {
			end = max(end, step.At.Seconds())
		}
		if window := step.Window; window != nil {
			end = max(end, window.Due.Seconds(), min(window.To.Seconds(), 1.3*window.Due.Seconds()))
			if step.At == nil {
				end = max(end, window.To.Seconds())
			}
		}
	}
	step := math.Pow(10, math.Floor(math.Log10(end/mostTicks)))
	for _, factor := range [...]float64{1, 2, 5, 10} {
		if end <= step*factor*mostTicks {
			step *= factor
			break
		}
	}
	return axis{step, math.Ceil(end / step)}
}

func (a axis) percent(at time.Duration) float64 {
	return min(max(100*at.Seconds()/(a.step*a.ticks), 0), 100)
}

// labels names the end of each step.
func (a axis) labels() []string {
	var labels []string
	for tick := 1.0; tick <= a.ticks; tick++ {
		labels = append(labels, strconv.FormatFloat(math.Round(tick*a.step*1000)/1000, 'f', -1, 64)+"s")
	}
	return labels
}

func chartRecordOf(record *history.Record, decode decoding) *chartRecord {
	if record == nil {
		return nil
	}
	view := &chartRecord{Fields: []remark{{"record", oneLine(place(record.Place))}}, Payload: payloadText(record.Payload)}
	if text, from := decode(record); from != "" {
		view.Payload, view.Fields = payloadText(text), append(view.Fields, remark{"decoded from", oneLine(from)})
	}
	if record.By != "" {
		view.Fields = append(view.Fields, remark{"known by", oneLine(string(record.By))})
	}
	if record.Key != nil {
		view.Fields = append(view.Fields, remark{"key", excerpt(record.Key, longestHeader)})
	}
	for _, header := range record.Headers {
		view.Headers = append(view.Headers, remark{oneLine(header.Name), excerpt(header.Value, longestHeader)})
	}
	return view
}

func payloadText(payload []byte) string {
	switch {
	case payload == nil:
		return "(no payload: a tombstone)"
	case len(payload) == 0:
		return "(an empty payload)"
	}
	var indented bytes.Buffer
	shallow := len(payload) <= longestPayload && bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) <= mostBrackets
	if shallow && json.Indent(&indented, payload, "", "  ") == nil && indented.Len() <= longestPayload {
		payload = indented.Bytes()
	}
	return excerpt(payload, longestPayload)
}

func excerpt(data []byte, limit int) string {
	if len(data) <= limit {
		return Text(string(data))
	}
	return fmt.Sprintf("%s (%d bytes in all)", Text(clip(string(data[:limit+1]), limit)), len(data))
}
