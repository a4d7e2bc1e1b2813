package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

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

// check finds, before the run, a report that could not be written or would overwrite another file of the run.
func (o *outputs) check(inputs []string) error {
	taken := map[string]bool{}
	for _, input := range inputs {
		absolute, _ := filepath.Abs(input)
		taken[absolute] = true
	}
	for _, file := range o.files {
		if file.path == "" {
			continue
		}
		absolute, _ := filepath.Abs(file.path)
		info, err := os.Stat(absolute)
		switch {
		case err == nil && info.IsDir():
			return fmt.Errorf("--%s %s is a folder; name a file in it", file.flag, file.path)
		case taken[absolute] && (err != nil || info.Mode().IsRegular()):
			return fmt.Errorf("--%s %s would overwrite another file of this run; choose another name", file.flag, file.path)
		}
		if err := os.MkdirAll(filepath.Dir(absolute), 0o755); err != nil {
			return fmt.Errorf("--%s cannot be written: %w", file.flag, err)
		}
		taken[absolute] = true
	}
	return nil
}

// write gives every report, and the exit code as an error.
func (o *outputs) write(result *reports.Result) error {
	code := o.writeFiles(result)
	_ = reports.Console(o.out, result, o.style(o.out, o.verbose))
	if o.getenv("GITHUB_ACTIONS") == "true" {
		if err := errors.Join(reports.GitHubAnnotations(o.out, result), o.appendStepSummary(result)); err != nil {
			o.complain(err)
		}
	}
	return code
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
