package main

import (
	"errors"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/contract-test/reports"
	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner/contracttest"
)

func newRun(t terminal) *cobra.Command {
	var s settings
	out := outputs{terminal: t}
	command := &cobra.Command{
		Use:   "run [--spec FILE] [flags] [-- SERVICE...]",
		Short: "Test a service against its contract",
		Long: `Test a service against its contract.

A service named after -- is launched and stopped. It gets KAFKA_BOOTSTRAP_SERVERS, and {broker} in its
arguments is replaced. Without --broker it runs on an embedded broker. Flags and the command may also
stand in contract-test.yaml.`,
		Example: `  contract-test run --spec api.yaml --broker localhost:9092 --junit report.xml
  contract-test run --spec api.yaml -- java -jar service.jar --kafka={broker}
  contract-test run --spec api.yaml --overlay ci.yaml --operation processOrder -- ./service`,
	}
	refuse := func(err error) error {
		// A document that was typed without --spec is no more to be overwritten than one with it.
		err = errors.Join(err, out.check(append(s.inputs(), command.Flags().Args()...)))
		return out.refuse(contracttest.Refused(command.Context(), contracttest.Options{Spec: s.options.Spec}, err), err)
	}
	// Reports are owed for a bad flag or variable too, so these two stand in for the root's.
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		readPastErrors(command.Flags(), os.Args[1:])
		_, _ = t.setFromEnvironment(command.Flags()), s.applyConfig(command)
		return refuse(flagError(command, withSecretHint(command.Flags(), err)))
	})
	command.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if err := t.setFromEnvironment(command.Flags()); err != nil {
			_ = s.applyConfig(command)
			return refuse(err)
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := s.resolve(command, args, t)
		if err = errors.Join(err, out.check(append(s.inputs(), args...))); err != nil {
			return refuse(err)
		}
		progress := reports.NewProgress(t.err, t.isInteractive(t.err), t.style(t.err, false))
		options.Progress = func(status contracttest.Status) { progress.Update(reports.Status(status)) }
		suite, err := contracttest.Load(command.Context(), options)
		if err != nil {
			return refuse(err)
		}
		debug.SetGCPercent(contracttest.GCPercent)
		suite.Warnings.Render(t.err)
		result := suite.Run(command.Context())
		progress.Close()
		if abort := result.History.Abort; result.ExitCode() == reports.ExitUnusable {
			return out.refuse(result, errors.New(strings.TrimSuffix(abort.Detail+"; "+abort.Remedy, "; ")))
		}
		// A command from the file is found there again, and is started in its folder.
		if result.Command = repeatable(command); options.Dir != "" {
			result.Service = nil
		}
		return out.write(result)
	}
	flags := command.Flags()
	s.addDocumentFlags(flags)
	s.addSelectionFlags(flags)
	s.addRuleFlags(flags)
	flags.IntVar(&s.options.Parallel, "parallel", 0, "test `N` operations at once (default all)")
	out.addFlags(flags)
	s.addBrokerFlags(flags)
	offer(command, "fail-on", "flaky")
	offer(command, "sasl-mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
	return command
}

var urlCredentials = regexp.MustCompile(`(://[^:/@]*):.*@`)

// repeatable gives the command without what a command to run one scenario again must leave out or set anew.
func repeatable(command *cobra.Command) []string {
	leftOut := []string{"operation", "scenario", "shard", "seed", "junit", "json", "html", "ctrf"}
	// The program goes by the name that it was called by, since it need not be on the PATH.
	words := []string{os.Args[0], command.Name()}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || flag.Annotations[fromConfig] != nil || slices.Contains(leftOut, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.NoOptDefVal == "" {
				words = append(words, "--"+flag.Name, urlCredentials.ReplaceAllString(value, "$1@"))
			} else if value == flag.NoOptDefVal {
				words = append(words, "--"+flag.Name)
			}
		}
	})
	// Only shapes are masked: a password that is also the document's name must not spoil the command.
	return secret.New(nil).Args(words)
}
