package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/contract-test/reports"
	"example.com/contract-test/runner/contracttest"
)

func newDiscover(t terminal) *cobra.Command {
	var s settings
	var watch time.Duration
	command := &cobra.Command{
		Use:   "discover --spec FILE [flags] [-- SERVICE...]",
		Short: "Draft the retry and dead-letter policy from what a service does",
		Long: `Draft the retry and dead-letter policy from what a service does.

It makes the service fail, watches where the message goes and when, and prints an overlay on standard
output. It fails the calls to a declared dependency, or sends a probe with expect: exhausted, or else
sends generated poison. The draft is run against the service before it is printed.`,
		Example: `  contract-test discover --spec api.yaml --broker localhost:9092 > policy.yaml
  contract-test discover --spec api.yaml --overlay dependency.yaml -- ./service > policy.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			options, err := s.resolve(command, args, t)
			if err != nil {
				return err
			}
			progress := t.showProgress(&options)
			discovery := contracttest.Discover(command.Context(), options, watch)
			progress.Close()
			t.tell(discovery)
			if discovery.Err != nil {
				t.complain(discovery.Err)
				return exitCode(discovery.ExitCode)
			}
			_, err = t.out.Write(discovery.Overlay)
			return err
		},
	}
	flags := command.Flags()
	s.addDocumentFlags(flags)
	flags.StringArrayVar(&s.options.Operations, "operation", nil, "only the operation of this `name`, or those that contain it; * is a wildcard (repeatable)")
	flags.Uint64Var(&s.seed, "seed", 1, "the `number` that fixes the generated probes")
	addWatchFlag(flags, &watch)
	s.addBrokerFlags(flags)
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error { return flagError(command, withSecretHint(flags, err)) })
	return command
}

func addWatchFlag(flags *pflag.FlagSet, watch *time.Duration) {
	flags.DurationVar(watch, "watch", 0, "how long to watch after a probe's last record (default 35s or 13 times its longest gap, and 1.5s after a dead letter)")
}

// showProgress shows the phase alone, since a discovery has no count of scenarios.
func (t terminal) showProgress(options *contracttest.Options) *reports.Progress {
	progress := reports.NewProgress(t.err, t.isInteractive(t.err), t.style(t.err, false))
	options.Progress = func(status contracttest.Status) {
		progress.Update(reports.Status{Phase: status.Phase, Note: status.Note})
	}
	return progress
}

// tell writes all but the overlay.
func (t terminal) tell(discovery *contracttest.Discovery) {
	say := func(format string, args ...any) { fmt.Fprintln(t.err, reports.Text(fmt.Sprintf(format, args...))) }
	discovery.Warnings.Render(t.err)
	if discovery.ExitCode == reports.ExitInconclusive && len(discovery.ServiceLog) > 0 {
		say("The service's last lines:")
		for _, line := range discovery.ServiceLog[max(0, len(discovery.ServiceLog)-15):] {
			say("  %s", line)
		}
	}
	for _, note := range slices.Concat(discovery.Tried, discovery.Notes) {
		say("%s", note)
	}
	for _, draft := range discovery.Drafts {
		say("%s", strings.TrimSpace(draft.Operation.Name+": "+draft.Seen))
		for _, doubt := range draft.Doubts {
			say("  - %s", doubt)
		}
	}
}
