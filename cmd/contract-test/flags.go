package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/contract-test/runner/contracttest"
)

// settings is the flags that become contracttest.Options.
type settings struct {
	options    contracttest.Options
	config     config
	parameters []string
	seed       uint64
	failOn     string
	// secretFiles holds the flags that name a file with a secret.
	secretFiles []*secretFile
}

type secretFile struct {
	// name is the flag's without "-file", and gives the variable that holds the secret itself.
	name, path string
	secret     *string
}

func (s *settings) addDocumentFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&s.config.path, "config", "", "a YAML `file` of flags and the command (default "+configName+", if it is there)")
	s.addReadingFlags(flags)
}

func (s *settings) addReadingFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.options.Spec, "spec", "", "the AsyncAPI `file`")
	flags.StringArrayVar(&s.options.Overlays, "overlay", nil, "a merge patch `file` to apply over the document (repeatable)")
	flags.StringArrayVar(&s.options.Examples, "examples", nil, "a `folder` of Specmatic examples (repeatable; default <spec>_examples)")
	flags.StringArrayVar(&s.parameters, "param", nil, "`name=value` of a channel parameter or server variable (repeatable)")
	flags.BoolVar(&s.options.SubscribeReceives, "subscribe-receives", false, "in AsyncAPI 2, take subscribe for what the service receives, as some generators do")
	flags.BoolVar(&s.options.AllowRemoteRefs, "allow-remote-refs", false, "fetch $refs that are URLs")
	addAllowRefsIn(flags, &s.options.AllowRefsIn)
	s.addRegistryFlags(flags)
}

func addAllowRefsIn(flags *pflag.FlagSet, folders *[]string) {
	flags.StringArrayVar(folders, "allow-refs-in", nil, "a `folder` or file outside the project that the document may refer to (repeatable)")
}

func (s *settings) addRegistryFlags(flags *pflag.FlagSet) {
	registry := &s.options.SchemaRegistry
	flags.StringVar(&s.options.WireFormat, "wire-format", "", "the payloads' `framing`: confluent, or bare for a service with no schema registry (default by the contract)")
	flags.StringVar(&registry.URL, "schema-registry", "", "the schema registry's `URL` (default an embedded one, with the embedded broker)")
	flags.StringVar(&registry.Username, "schema-registry-username", "", "the registry user's `name`")
	s.addSecret(flags, "schema-registry-password", &registry.Password, "that user's password")
	s.addSecret(flags, "schema-registry-token", &registry.Token, "a bearer token for the registry")
	flags.StringVar(&registry.CAFile, "schema-registry-ca", "", "a PEM `file` of the certificates to trust for the registry")
	flags.StringVar(&registry.CertFile, "schema-registry-cert", "", "a PEM `file` with the client's certificate for the registry")
	flags.StringVar(&registry.KeyFile, "schema-registry-key", "", "a PEM `file` with that certificate's key")
}

func (s *settings) addSelectionFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.options.Operations, "operation", nil, "only the operation of this `name`, or those that contain it; * is a wildcard (repeatable)")
	flags.StringArrayVar(&s.options.Scenarios, "scenario", nil, "only the scenario of this `name`, or those that contain it; * is a wildcard (repeatable)")
	flags.StringVar(&s.options.Shard, "shard", "", "only part `i/n` of the operations")
	flags.Uint64Var(&s.seed, "seed", 0, "the `number` that fixes the generated probes (default a new one)")
	flags.BoolVar(&s.options.Crash, "crash", false, "also kill and restart the launched service in mid-retry")
	flags.IntVar(&s.options.Burst, "burst", 0, "also send `N` failing messages at once, among healthy ones")
}

func (s *settings) addBrokerFlags(flags *pflag.FlagSet) {
	options, security := &s.options, &s.options.Security
	flags.StringArrayVar(&options.Brokers, "broker", nil, "the broker's host:port or `URL` (kafka, amqp, amqps, sqs), or NAME=URL for a server of the document (repeatable; default an embedded Kafka, for a launched service)")
	flags.StringVar(&options.Server, "server", "", "connect to the document's server of this `name`")
	flags.BoolVar(&options.CreateTopics, "create-topics", false, "create the channels that the broker lacks")
	flags.BoolVar(&options.SchemaRegistry.Register, "register-schemas", false, "register the contract's schemas that the schema registry lacks")
	flags.BoolVar(&options.AllowShared, "allow-shared", false, "publish although others read the input or might unseen, and send all poison to a shared broker")
	flags.BoolVar(&options.AllowLoss, "allow-loss", false, "go on although others could lose a key on a compacted topic, or on RabbitMQ a message or an exchange")
	flags.BoolVar(&options.AllowHooks, "allow-hooks", false, "run the commands and HTTP calls that the document asks for")
	flags.DurationVar(&options.ReadyTimeout, "ready-timeout", 0, "how long to wait for the service (default 30s, or 2m if launched)")
	flags.Var((*timeWarp)(&options.TimeWarp), "time-warp", "the virtual clock of a launched service on the embedded broker: auto, off, or the most that it may gain")
	flags.StringVar(&options.ClientProperties, "client-properties", "", "a Java client.properties `file` with Kafka's address and security")
	flags.BoolVar(&security.TLS, "tls", false, "connect with TLS")
	flags.StringVar(&security.CAFile, "tls-ca", "", "a PEM `file` of the certificates to trust")
	flags.StringVar(&security.CertFile, "tls-cert", "", "a PEM `file` with the client's certificate")
	flags.StringVar(&security.KeyFile, "tls-key", "", "a PEM `file` with the client's key")
	s.addSecret(flags, "tls-key-password", &security.KeyPassword, "the key's password")
	flags.StringVar(&security.Mechanism, "sasl-mechanism", "", "the SASL mechanism's `name`: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
	flags.StringVar(&security.Username, "sasl-username", "", "the SASL user's `name`, or the OAuth client's id")
	s.addSecret(flags, "sasl-password", &security.Password, "the SASL password, or the OAuth client's secret")
	s.addSecret(flags, "oauth-token", &security.Token, "a bearer token")
	flags.StringVar(&security.OAuthEndpoint, "oauth-endpoint", "", "the `URL` that grants tokens for client credentials")
}

// timeWarp is contracttest.Options.TimeWarp as a flag.
type timeWarp float64

func (w *timeWarp) Type() string { return "mode" }

func (w *timeWarp) String() string {
	return cmp.Or(map[timeWarp]string{0: "auto", contracttest.RealTime: "off"}[*w], fmt.Sprint(float64(*w)))
}

func (w *timeWarp) Set(text string) error {
	gain, err := strconv.ParseFloat(cmp.Or(map[string]string{"auto": "0", "off": "1"}[text], text), 64)
	if *w = timeWarp(gain); err != nil {
		return errors.New("it takes auto, off or a number above 1")
	}
	return nil
}

// addSecret takes a secret from a file or the environment, since arguments are seen by every user.
func (s *settings) addSecret(flags *pflag.FlagSet, name string, secret *string, what string) {
	file := &secretFile{name: name, secret: secret}
	s.secretFiles = append(s.secretFiles, file)
	flags.StringVar(&file.path, name+"-file", "", fmt.Sprintf("a `file` with %s (or set %s)", what, variableOf(name)))
}

func (s *settings) addRuleFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&s.options.Tolerance, "tolerance", 0, "how late a wait may end, beyond the overhead (default 1s, plus 250ms or 10%)")
	flags.StringVar(&s.failOn, "fail-on", "", "also fail a `flaky` scenario, one that went wrong once in three trials")
}

// applyConfig fills in what no flag or variable has given.
func (s *settings) applyConfig(command *cobra.Command) error {
	return s.config.apply(command, append([]string{s.options.Spec}, s.options.Overlays...))
}

// resolve gives the options. The service's command is the arguments after --, even if there are none, or else the file's.
func (s *settings) resolve(command *cobra.Command, args []string, t terminal) (contracttest.Options, error) {
	if err := s.applyConfig(command); err != nil {
		return s.options, err
	}
	return s.resolveArguments(command, args, t)
}

func (s *settings) resolveArguments(command *cobra.Command, args []string, t terminal) (contracttest.Options, error) {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, s.options.Command = args[:dash], args[dash:]
	} else if len(s.config.command) > 0 {
		s.options.Command, s.options.Dir = s.config.command, s.config.folder()
	}
	if len(args) > 0 {
		return s.options, fmt.Errorf("%q is not a flag; name the document with --spec, and put a service's command after --", args[0])
	}
	return s.resolveValues(command, t)
}

func (s *settings) resolveValues(command *cobra.Command, t terminal) (contracttest.Options, error) {
	if command.Flags().Changed("seed") {
		s.options.Seed = &s.seed
	}
	if s.options.FailOnFlaky = s.failOn == "flaky"; s.failOn != "" && !s.options.FailOnFlaky {
		return s.options, errors.New("--fail-on takes only flaky")
	}
	if s.options.Tolerance < 0 {
		return s.options, errors.New("--tolerance cannot be negative")
	}
	s.options.Parameters = map[string]string{}
	for _, parameter := range s.parameters {
		name, value, isPair := strings.Cut(parameter, "=")
		if !isPair {
			return s.options, fmt.Errorf("--param takes name=value, not %q", parameter)
		}
		s.options.Parameters[name] = value
	}
	for _, file := range s.secretFiles {
		if *file.secret = t.getenv(variableOf(file.name)); file.path == "" {
			continue
		}
		text, err := os.ReadFile(file.path)
		if err != nil {
			// The path is left out: someone may have typed the secret itself there.
			return s.options, fmt.Errorf("--%s-file names a file that cannot be read: %w", file.name, errors.Unwrap(err))
		}
		*file.secret = strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	}
	return s.options, nil
}

// inputs lists the files that the flags name for reading.
func (s *settings) inputs() []string {
	options, security := s.options, s.options.Security
	files := append([]string{s.config.path, options.Spec, options.ClientProperties, security.CAFile, security.CertFile, security.KeyFile}, options.Overlays...)
	files = append(files, options.SchemaRegistry.CAFile, options.SchemaRegistry.CertFile, options.SchemaRegistry.KeyFile)
	for _, file := range s.secretFiles {
		files = append(files, file.path)
	}
	return files
}

// offer has the shell complete a flag with these values.
func offer(command *cobra.Command, flag string, values ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// readPastErrors sets the flags that stand after a wrong one, where parsing stopped.
func readPastErrors(flags *pflag.FlagSet, args []string) {
	flags.ParseErrorsAllowlist.UnknownFlags = true
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_ = flags.Set(flag.Name, value)
		return nil
	})
}

// withSecretHint tells someone who tried to give a secret as an argument how it is done.
func withSecretHint(flags *pflag.FlagSet, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown || flags.Lookup(unknown.GetSpecifiedName()+"-file") == nil {
		return err
	}
	name := unknown.GetSpecifiedName()
	return fmt.Errorf("%w; every user of a machine sees arguments, so give --%s-file or set %s", err, name, variableOf(name))
}
