package reports

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/contract-test/runner/verdict"
)

// GitHub shows ten annotations of each level for a step, and cuts a long one.
const (
	mostAnnotations   = 10
	longestAnnotation = 4000
)

// annotation is a finding, and everywhere that the same line of the contract has it.
type annotation struct {
	finding verdict.Finding
	where   []string
	command string
}

// GitHubAnnotations writes the workflow commands that put each finding on its line of the contract.
// Paths are made relative to $GITHUB_WORKSPACE, so a step may have its own working directory.
func GitHubAnnotations(w io.Writer, r *Result) error {
	var out strings.Builder
	levels := map[string][]*annotation{}
	for _, a := range annotations(r) {
		level := "error"
		if !isGrave(a.finding) {
			level = "warning"
		}
		levels[level] = append(levels[level], a)
	}
	for _, level := range []string{"error", "warning"} {
		all := levels[level]
		for i, a := range all {
			if i == mostAnnotations-1 && len(all) > mostAnnotations {
				fmt.Fprintf(&out, "::%s title=%s::%d more findings are in the log\n", level, toolName, len(all)-i)
				break
			}
			fmt.Fprintf(&out, "::%s %s::%s\n", level, a.properties(), commandData(a.message()))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// annotations gives violations first, so that they are the ones that fit.
func annotations(r *Result) []*annotation {
	var all []*annotation
	merged := map[string]*annotation{}
	add := func(operation, scenario, where string, findings []verdict.Finding) {
		for _, f := range findings {
			key := fmt.Sprintf("%q %q %q", f.ID, f.Severity, cmp.Or(f.Position.String(), f.Summary))
			if merged[key] == nil {
				merged[key] = &annotation{finding: f}
				if operation != "" && isGrave(f) {
					merged[key].command = r.Reproduce(operation, scenario)
				}
				all = append(all, merged[key])
			}
			if where != "" {
				merged[key].where = append(merged[key].where, where)
			}
		}
	}
	add("", "", "", r.runFindings())
	for _, o := range r.Verdict.Operations {
		add(o.Name, "", o.Name, o.Findings)
		for _, s := range o.Scenarios {
			add(o.Name, s.Name, o.Name+" › "+s.Name, s.Findings)
		}
	}
	slices.SortStableFunc(all, func(a, b *annotation) int {
		return byGravity(statusOf(a.finding.Severity), statusOf(b.finding.Severity))
	})
	return all
}

func (a *annotation) properties() string {
	properties := "title=" + commandProperty(string(a.finding.ID))
	if at := a.finding.Position; at.File != "" {
		properties += ",file=" + commandProperty(inWorkspace(at.File))
		if at.Line > 0 {
			properties += fmt.Sprintf(",line=%d,col=%d", at.Line, max(at.Column, 1))
		}
	}
	return properties
}

func (a *annotation) message() string {
	f := a.finding
	message := f.Summary
	for _, field := range []remark{
		{"expected", f.Expected}, {"observed", f.Observed}, {causeLabel(f), f.Cause},
		{"in", list(distinct(a.where, itself), "; ")}, {"run it again", a.command},
	} {
		if field.Text != "" {
			message += "\n" + field.Label + ": " + field.Text
		}
	}
	return clip(Text(message), longestAnnotation)
}

func inWorkspace(file string) string {
	if absolute, err := filepath.Abs(file); err == nil {
		if relative, err := filepath.Rel(os.Getenv("GITHUB_WORKSPACE"), absolute); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
	}
	return filepath.ToSlash(filepath.Clean(file))
}

func commandData(text string) string {
	return strings.NewReplacer("%", "%25", "\n", "%0A").Replace(text)
}

func commandProperty(text string) string {
	return strings.NewReplacer(":", "%3A", ",", "%2C").Replace(commandData(oneLine(text)))
}
