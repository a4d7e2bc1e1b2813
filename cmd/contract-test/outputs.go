package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/contract-test/reports"
)

// outputs is where a result goes.
type outputs struct {
	terminal
	files   []*reportFile
	verbose bool
}

type reportFile struct {
	flag, what, path string
	format           func(io.Writer, *reports.Result) error
}

func (o *outputs) addFlags(flags *pflag.FlagSet) {
	o.files = []*reportFile{
		{flag: "junit", what: "JUnit XML", format: reports.JUnit},
		{flag: "json", what: "the whole run, for the report command,", format: reports.JSON},
		{flag: "html", what: "a page with timelines", format: reports.HTML},
		{flag: "ctrf", what: "CTRF JSON", format: reports.CTRF},
	}
	for _, file := range o.files {
		flags.StringVar(&file.path, file.flag, "", "write "+file.what+" to this `file`")
	}
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show the timeline of every scenario")
}

// check finds, before the run, the reports that could not be written or would overwrite another
// file of the run, and drops them.
func (o *outputs) check(inputs []string) error {
	var problems []error
	taken := slices.Clone(inputs)
	for _, file := range o.files {
		if file.path == "" {
			continue
		}
		if err := file.check(taken); err != nil {
			problems, file.path = append(problems, err), ""
		}
		taken = append(taken, file.path)
	}
	return errors.Join(problems...)
}

func (f *reportFile) check(taken []string) error {
	info, err := os.Stat(f.path)
	switch {
	case strings.HasPrefix(f.path, "-"):
		return fmt.Errorf("--%s needs a file, not %q; for standard output, name /dev/stdout", f.flag, f.path)
	case (err == nil && info.IsDir()) || os.IsPathSeparator(f.path[len(f.path)-1]):
		return fmt.Errorf("--%s %s is a folder; name a file in it", f.flag, f.path)
	case err == nil && !info.Mode().IsRegular():
		return nil
	case slices.ContainsFunc(taken, f.isAt):
		return fmt.Errorf("--%s %s would overwrite another file of this run; choose another name", f.flag, f.path)
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return fmt.Errorf("--%s cannot be written: %w", f.flag, err)
	}
	return nil
}

func (f *reportFile) isAt(path string) bool {
	own, _ := os.Stat(f.path)
	other, _ := os.Stat(path)
	ownName, _ := filepath.Abs(f.path)
	otherName, _ := filepath.Abs(path)
	return ownName == otherName || os.SameFile(own, other)
}

// write gives every report, and the exit code as an error.
func (o *outputs) write(result *reports.Result) error {
	code := o.writeFiles(result)
	_ = reports.Console(o.out, result, o.style(o.out, o.verbose))
	o.tellGitHub(result)
	return code
}

// refuse says on standard error why nothing was run. The reports say so too, or those of an
// earlier run would pass for this one's.
func (o *outputs) refuse(result *reports.Result, why error) error {
	o.complain(why)
	o.tellGitHub(result)
	return o.writeFiles(result)
}

func (o *outputs) tellGitHub(result *reports.Result) {
	if o.getenv("GITHUB_ACTIONS") != "true" {
		return
	}
	if err := errors.Join(reports.GitHubAnnotations(o.out, result), o.appendStepSummary(result)); err != nil {
		o.complain(err)
	}
}

func (o *outputs) writeFiles(result *reports.Result) error {
	code := result.ExitCode()
	for _, file := range o.files {
		if file.path == "" {
			continue
		}
		if err := reports.WriteFile(file.path, result, file.format); err != nil {
			o.complain(err)
			if code == reports.ExitPassed {
				code = reports.ExitUnusable
			}
		}
	}
	return exitCode(code)
}

func (o *outputs) appendStepSummary(result *reports.Result) error {
	path := o.getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(reports.GitHubSummary(file, result), file.Close())
}
