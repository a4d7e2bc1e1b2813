package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"gopkg.in/yaml.v3"

	"example.com/contract-test/reports"
	"example.com/contract-test/reports/secret"
	"example.com/contract-test/runner/contracttest"
)

const documentName, policyName = "asyncapi.yaml", "policy.yaml"

func newInit(t terminal) *cobra.Command {
	var s settings
	var hints contracttest.Hints
	command := &cobra.Command{
		Use:   "init [flags] -- SERVICE...",
		Short: "Write a first contract from what a service does, and run it",
		Long: `Write a first contract from what a service does, and run it.

It launches the service, sees what it subscribes to and makes it fail. It writes asyncapi.yaml, or policy.yaml
if there is a document, and contract-test.yaml, so that a bare "contract-test run" works. It overwrites nothing.`,
		Example: `  contract-test init --sample order.json --dependency PAYMENTS_URL -- ./service
  contract-test init --spec api.json --dependency DATABASE_URL=postgresql://localhost:5432/orders --allow-hooks -- ./service
  contract-test init --broker amqp://localhost --topic orders --sample order.json --dependency PAYMENTS_URL -- ./service`,
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := s.resolveArguments(command, args, t)
		if err != nil {
			return err
		}
		for _, name := range []string{documentName, "asyncapi.yml", "asyncapi.json"} {
			if _, err := os.Stat(name); err == nil && options.Spec == "" {
				options.Spec = name
			}
		}
		name := policyName
		if options.Spec == "" {
			name = documentName
		}
		for _, path := range []string{configName, name} {
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s is there already, and init overwrites nothing; move it away, or use `contract-test run`", path)
			}
		}
		progress := t.showProgress(&options)
		beginning := contracttest.Init(command.Context(), options, hints)
		progress.Close()
		if t.tell(&beginning.Discovery); beginning.Err != nil {
			t.complain(beginning.Err)
			return exitCode(beginning.ExitCode)
		}
		text := beginning.Document
		if options.AllowHooks, options.Operations = beginning.AllowHooks, beginning.Operations; text != nil {
			options.Spec = name
		} else {
			text, options.Overlays = beginning.Overlay, append(options.Overlays, name)
		}
		err = t.begin(command, options, name, text)
		if errors.Is(err, exitCode(reports.ExitPassed)) && len(beginning.Unproved) > 0 {
			t.complain(fmt.Errorf("that pass leaves out %q, where a message whose call fails is lost; mend that and run init anew, or name the other inputs with --topic", beginning.Unproved))
			return exitCode(reports.ExitInconclusive)
		}
		return err
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&hints.Samples, "sample", nil, "a JSON `file` with a message that the service handles, or TOPIC=FILE (repeatable)")
	flags.StringArrayVar(&hints.Dependencies, "dependency", nil, "the `variable` with the URL of an HTTP API that it calls, or NAME=ADDRESS of a database, or NAME=grpc (repeatable)")
	flags.StringArrayVar(&hints.Topics, "topic", nil, "only the topic or queue of this `name` (repeatable; needed with --broker and no document)")
	addWatchFlag(flags, &hints.Watch)
	s.addReadingFlags(flags)
	s.addBrokerFlags(flags)
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error { return flagError(command, withSecretHint(flags, err)) })
	return command
}

// begin writes the contract and the settings, and runs them.
func (t terminal) begin(command *cobra.Command, options contracttest.Options, name string, contract []byte) error {
	settings, leftOut, err := configOf(command.Flags(), options)
	if err == nil {
		err = create(name, contract)
	}
	if err != nil {
		return err
	}
	if err := create(configName, settings); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	fmt.Fprintf(t.err, "Wrote %s and %s. Read them before you commit them: they say what the service does today.\n", name, configName)
	for _, what := range leftOut {
		fmt.Fprintf(t.err, "%s holds a secret, and is left out of %s. Give it to each run.\n", what, configName)
	}
	progress := t.showProgress(&options)
	result := contracttest.Run(command.Context(), options)
	progress.Close()
	if result.Command = []string{os.Args[0], "run"}; !slices.Contains(leftOut, "The command") {
		result.Service = nil
	}
	_ = reports.Console(t.out, result, t.style(t.out, false))
	return exitCode(result.ExitCode())
}

// create leaves no file, or a whole one.
func create(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// configOf gives the file that repeats what was given to init, and names what it may not hold.
func configOf(flags *pflag.FlagSet, options contracttest.Options) (_ []byte, leftOut []string, _ error) {
	settings, masker := map[string]any{"spec": options.Spec}, secret.New(nil)
	keep := func(key, what string, value any, words ...string) {
		if slices.Equal(masker.Args(words), words) && !slices.ContainsFunc(words, urlCredentials.MatchString) {
			settings[key] = value
		} else {
			leftOut = append(leftOut, what)
		}
	}
	flags.Visit(func(flag *pflag.Flag) {
		switch list, isList := flag.Value.(pflag.SliceValue); {
		case slices.Contains([]string{"sample", "dependency", "topic", "watch"}, flag.Name):
		case isList:
			keep(flag.Name, "--"+flag.Name, list.GetSlice(), list.GetSlice()...)
		case flag.NoOptDefVal != "":
			settings[flag.Name] = flag.Value.String() == flag.NoOptDefVal
		default:
			keep(flag.Name, "--"+flag.Name, flag.Value.String(), flag.Value.String())
		}
	})
	if len(options.Command) > 0 {
		keep("command", "The command", options.Command, options.Command...)
	}
	if len(options.Overlays) > 0 {
		settings["overlay"] = options.Overlays
	}
	if len(options.Operations) > 0 {
		settings["operation"] = options.Operations
	}
	if options.AllowHooks {
		settings["allow-hooks"] = true
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(settings), encoder.Close())
	return text.Bytes(), leftOut, err
}
