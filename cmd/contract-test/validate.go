package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/contracttest"
	"example.com/contract-test/scenarios/asyncapi"
)

// validation is one document's entry in the output of validate --format json.
type validation struct {
	File        string               `json:"file"`
	Valid       bool                 `json:"valid"`
	Diagnostics asyncapi.Diagnostics `json:"diagnostics"`
}

func newValidate(t terminal) *cobra.Command {
	var s settings
	var format textOrJSON
	var strict bool
	command := &cobra.Command{
		Use:     "validate [FILE...]",
		Short:   "Check all in a document that the tests rely on",
		Example: "  contract-test validate api.yaml\n  contract-test validate --strict --format json specs/*.yaml",
		RunE: func(command *cobra.Command, files []string) error {
			// Documents that are named may be anyone's, and so may the folder that they are in.
			if len(files) == 0 || s.config.path != "" {
				if err := s.applyConfig(command); err != nil {
					return err
				}
			}
			if s.options.Spec != "" {
				files = append([]string{s.options.Spec}, files...)
			}
			if len(files) == 0 {
				return errors.New("no document was given; name one, as an argument or with --spec")
			}
			options, err := s.resolveValues(command, t)
			if err != nil {
				return err
			}
			var validations []validation
			for _, options.Spec = range files {
				found := append(asyncapi.Diagnostics{}, contracttest.Validate(command.Context(), options)...)
				validations = append(validations, validation{options.Spec, !found.HasErrors() && (!strict || len(found) == 0), found})
			}
			if format.isJSON {
				err = writeJSON(t.out, validations)
			} else {
				t.printValidations(validations)
			}
			if err == nil && slices.ContainsFunc(validations, func(v validation) bool { return !v.Valid }) {
				return exitCode(reports.ExitUnusable)
			}
			return err
		},
	}
	s.addDocumentFlags(command.Flags())
	command.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	format.addFlag(command)
	return command
}

func (t terminal) printValidations(validations []validation) {
	for _, v := range validations {
		v.Diagnostics.Render(t.out)
		counts := map[asyncapi.Severity]int{}
		for _, diagnostic := range v.Diagnostics {
			counts[diagnostic.Severity]++
		}
		verdict := "valid"
		if !v.Valid {
			verdict = "not valid"
		}
		if len(v.Diagnostics) > 0 {
			verdict += fmt.Sprintf(" (errors: %d, warnings: %d)", counts[asyncapi.Error], counts[asyncapi.Warning])
		}
		fmt.Fprintln(t.out, reports.Text(v.File+": "+verdict))
	}
}

func newSchema(t terminal) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of retry, deadLetter and x-contract-test",
		Example: "  contract-test schema > contract-test.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := t.out.Write(asyncapi.Schema())
			return err
		},
	}
}
