package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"example.com/contract-test/reports"
	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner/contracttest"
	"example.com/contract-test/scenarios/payload/registry"
)

// terminal is the process's surroundings.
type terminal struct {
	out, err io.Writer
	getenv   func(string) string
}

func (t terminal) isInteractive(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && t.getenv("TERM") != "dumb"
}

func (t terminal) style(w io.Writer, verbose bool) reports.Style {
	return reports.Style{Color: t.isInteractive(w) && t.getenv("NO_COLOR") == "", Verbose: verbose}
}

// exitCode ends a command that has said all that it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func execute(ctx context.Context, args []string, t terminal) int {
	root := newRoot(t)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if ctx.Err() != nil {
		return reports.ExitInterrupted
	}
	t.complain(err)
	if registry.Unavailable(err) {
		return reports.ExitInconclusive
	}
	return reports.ExitUnusable
}

func (t terminal) complain(err error) {
	if document, ok := errors.AsType[*contracttest.DocumentError](err); ok {
		diagnostics, _ := secret.Mask(ownMasker(), document.Diagnostics)
		diagnostics.Render(t.err)
		return
	}
	fmt.Fprintln(t.err, "contract-test:", reports.Text(ownMasker().Text(err.Error())))
}

// ownMasker is for what the command line says by itself. A Result comes masked.
func ownMasker() *secret.Masker { return secret.New(secret.InProcess(os.Args, os.Environ())) }

func newRoot(t terminal) *cobra.Command {
	root := &cobra.Command{
		Use:   "contract-test",
		Short: "Prove that a consumer retries and dead-letters as its AsyncAPI document says",
		Long: `Prove that a consumer retries and dead-letters as its AsyncAPI document says.

Exit codes: 0 proved, 1 contract broken, 2 wrong usage or unusable document, 3 nothing proved, 130 interrupted.
Every flag can also be set as CONTRACT_TEST_<FLAG>, such as CONTRACT_TEST_READY_TIMEOUT.`,
		Example: `  contract-test init --sample order.json --dependency PAYMENTS_URL -- ./my-service
  contract-test run --spec api.yaml --broker localhost:9092
  contract-test run --spec api.yaml -- ./my-service`,
		Version:           contracttest.Version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return t.setFromEnvironment(command.Flags()) },
	}
	root.SetOut(t.out)
	root.SetErr(t.err)
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(newInit(t), newRun(t), newPlan(t), newValidate(t), newSchema(t), newDiscover(t), newReport(t), newBroker(t), newClock(t))
	return root
}

func flagError(command *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
}

func variableOf(flag string) string {
	return "CONTRACT_TEST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// setFromEnvironment fills in the flags that were not given. A list is separated by commas.
func (t terminal) setFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		text := t.getenv(variableOf(flag.Name))
		if flag.Changed || text == "" || flag.Name == "version" || flag.Name == "help" {
			return
		}
		values := []string{text}
		if _, isList := flag.Value.(pflag.SliceValue); isList && flag.Name != "broker" {
			values = strings.Split(text, ",")
		}
		for _, value := range values {
			if problem := flags.Set(flag.Name, value); problem != nil {
				err = fmt.Errorf("%s: %w", variableOf(flag.Name), problem)
			}
		}
	})
	return err
}
