package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/contracttest"
)

func newReport(t terminal) *cobra.Command {
	var s settings
	out := outputs{terminal: t}
	command := &cobra.Command{
		Use:   "report RUN.json...",
		Short: "Judge and render saved runs again, merging those of shards",
		Example: `  contract-test report run.json --html run.html
  contract-test report run.json --tolerance 500ms
  contract-test report shard-*.json --junit report.xml`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			options, err := s.resolveValues(command, t)
			if options.Tolerance < 0 {
				err = errors.New("--tolerance cannot be negative")
			}
			if err = errors.Join(err, out.check(files)); err != nil {
				return err
			}
			result, err := readRuns(files)
			if err != nil {
				return err
			}
			if command.Flags().Changed("tolerance") {
				result.Rules.Tolerance = options.Tolerance
			}
			result.Rules.FailOnFlaky = result.Rules.FailOnFlaky || options.FailOnFlaky
			contracttest.Rejudge(result)
			return out.write(result)
		},
	}
	s.addRuleFlags(command.Flags())
	out.addFlags(command.Flags())
	return command
}

func readRuns(paths []string) (*reports.Result, error) {
	var results []*reports.Result
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		result, err := reports.Read(file)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		results = append(results, result)
	}
	if len(results) == 1 {
		return results[0], nil
	}
	return reports.Merge(results...)
}
