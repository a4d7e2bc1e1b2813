package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/contract-test/brokers/security"
)

const largestProperties = 4 << 20

// ReadProperties reads the address and the security settings from a Java client.properties file.
// librdkafka's names for the same settings are read too. Other settings are passed over, but a
// security setting that we cannot honour is an error. No error repeats a value that may be secret.
func ReadProperties(path string) (Config, error) {
	file, err := loadProperties(path)
	if err != nil {
		return Config{}, err
	}
	var config Config
	if servers := file.take("bootstrap.servers"); servers != "" {
		if config.Bootstrap, err = parseBootstrap([]string{servers}); err != nil {
			file.fault("bootstrap.servers", "must be a list of host:port, such as kafka-1:9092,kafka-2:9092")
		}
	}
	protocol := strings.ToUpper(file.take("security.protocol"))
	switch protocol {
	case "":
		if keys := file.untaken("ssl.", "sasl."); len(keys) > 0 {
			file.fault(keys[0], "has no effect without security.protocol; set that to SSL, SASL_SSL or SASL_PLAINTEXT")
		}
		if len(config.Bootstrap) == 0 && len(file.faults) == 0 {
			return Config{}, fmt.Errorf("%s: holds neither bootstrap.servers nor security.protocol; give a Kafka client's properties file", path)
		}
	case "PLAINTEXT":
	case "SSL":
		file.readTLS(&config.Security)
	case "SASL_PLAINTEXT":
		file.readSASL(&config.Security)
	case "SASL_SSL":
		file.readTLS(&config.Security)
		file.readSASL(&config.Security)
	default:
		file.fault("security.protocol", "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if len(file.faults) > 0 {
		return Config{}, errors.Join(file.faults...)
	}
	return config, nil
}

// propertiesFile notes which settings have been read, so that the rest can be named.
type propertiesFile struct {
	path     string
	settings map[string]*setting
	faults   []error
}

type setting struct {
	value string
	line  int
	taken bool
}

func loadProperties(path string) (*propertiesFile, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read --client-properties: %w", err)
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder())), largestProperties+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read --client-properties: %w", err)
	}
	if len(text) > largestProperties {
		return nil, fmt.Errorf("%s: is larger than 4 MB; give a Kafka client's properties file", path)
	}
	file := &propertiesFile{path: path, settings: map[string]*setting{}}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	lines := regexp.MustCompile(`\r\n|\r|\n`).Split(string(text), -1)
	// The library keeps no positions, so it is given one setting at a time.
	for first, last := 0, 0; first < len(lines); first = last + 1 {
		last = first
		if start := strings.TrimSpace(lines[first]); start == "" || start[0] == '#' || start[0] == '!' {
			continue
		}
		for continues(lines[last]) && last+1 < len(lines) {
			last++
		}
		parsed, err := loader.LoadBytes([]byte(strings.Join(lines[first:last+1], "\n") + "\n\n"))
		if err != nil {
			return nil, fmt.Errorf(`%s:%d: this is not a setting; write name=value, and each backslash as \\`, path, first+1)
		}
		for key, value := range parsed.Map() {
			file.settings[key] = &setting{value: strings.TrimSpace(value), line: first + 1}
		}
	}
	return file, nil
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// take gives the value of the first of the keys that has one.
func (f *propertiesFile) take(keys ...string) (value string) {
	for _, key := range keys {
		setting := f.settings[key]
		if setting == nil {
			continue
		}
		setting.taken, value = true, cmp.Or(value, setting.value)
		if strings.ContainsRune(setting.value, '\uFFFD') {
			f.fault(key, "holds bytes that are not UTF-8; save the file as UTF-8")
		}
		if f.settings["config.providers"] != nil && strings.Contains(setting.value, "${") {
			f.fault(key, "takes its value from config.providers, which is not supported; write the value in the file, or give it by flag")
		}
	}
	return value
}

// untaken lists in file order the unread keys that have one of the prefixes.
func (f *propertiesFile) untaken(prefixes ...string) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(f.settings)), func(key string) bool {
		return f.settings[key].taken || f.settings[key].value == "" || !hasPrefix(key, prefixes...)
	})
	slices.SortFunc(keys, func(a, b string) int { return f.settings[a].line - f.settings[b].line })
	return keys
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func (f *propertiesFile) fault(key, problem string) {
	f.faults = append(f.faults, fmt.Errorf("%s:%d: %q %s", f.path, f.settings[key].line, key, problem))
}

// refuseRest names each unread setting under a prefix, but for those that change nothing for us.
func (f *propertiesFile) refuseRest(prefix string, harmless ...string) {
	for _, key := range f.untaken(prefix) {
		if !hasPrefix(key, harmless...) {
			f.fault(key, "is not supported; check its spelling, or remove it from a copy of the file")
		}
	}
}

func (f *propertiesFile) readTLS(s *Security) {
	s.TLS = true
	s.CAFile, s.CertFile, s.KeyFile = f.take("ssl.ca.location"), f.take("ssl.certificate.location"), f.take("ssl.key.location")
	s.KeyPassword = f.take("ssl.key.password")
	s.TrustStore = security.Store{
		File: f.take("ssl.truststore.location"), Password: f.take("ssl.truststore.password"),
		PEM: f.take("ssl.truststore.certificates", "ssl.ca.pem"),
	}
	s.KeyStore = security.Store{
		File: f.take("ssl.keystore.location"), Password: f.take("ssl.keystore.password"),
		PEM: f.take("ssl.keystore.certificate.chain", "ssl.certificate.pem") + f.take("ssl.keystore.key", "ssl.key.pem"),
	}
	for _, key := range []string{"ssl.truststore.type", "ssl.keystore.type"} {
		if !slices.Contains([]string{"", "PEM", "JKS", "PKCS12"}, strings.ToUpper(f.take(key))) {
			f.fault(key, "must be PEM, JKS or PKCS12; convert the store with keytool -importkeystore")
		}
	}
	const identification = "ssl.endpoint.identification.algorithm"
	algorithm := f.take(identification)
	s.AnyHostname = f.settings[identification] != nil && (algorithm == "" || strings.EqualFold(algorithm, "none"))
	f.refuseRest("ssl.", "ssl.protocol", "ssl.enabled.protocols", "ssl.cipher.suites", "ssl.client.auth",
		"ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation")
}

func (f *propertiesFile) readSASL(s *Security) {
	s.Mechanism = strings.ToUpper(f.take("sasl.mechanism", "sasl.mechanisms"))
	if !slices.Contains(mechanisms(), s.Mechanism) {
		key, problem := "sasl.mechanism", "must be one of "
		switch {
		case s.Mechanism == "":
			key, problem = "security.protocol", "without sasl.mechanism means Kerberos (GSSAPI), which is not supported; set sasl.mechanism to one of "
		case f.settings[key] == nil:
			key = "sasl.mechanisms"
		}
		if s.Mechanism == "GSSAPI" || s.Mechanism == "AWS_MSK_IAM" {
			problem = "is " + s.Mechanism + ", which is not supported; use one of "
		}
		f.fault(key, problem+strings.Join(mechanisms(), ", "))
		return
	}
	login := f.readJAAS()
	s.Username = cmp.Or(login["username"], f.take("sasl.username"))
	s.Password = cmp.Or(login["password"], f.take("sasl.password"))
	harmless := []string{"sasl.kerberos.", "sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.", "sasl.login.read."}
	if s.Mechanism == sarama.SASLTypeOAuth {
		f.readOAuth(s, login)
	} else {
		harmless = append(harmless, "sasl.oauthbearer.")
	}
	f.refuseRest("sasl.", harmless...)
}

func (f *propertiesFile) readOAuth(s *Security, login map[string]string) {
	const handler, endpoint = "sasl.login.callback.handler.class", "sasl.oauthbearer.token.endpoint.url"
	if class := f.take(handler); class != "" && !strings.HasPrefix(class, "org.apache.kafka.common.security.oauthbearer.") {
		f.fault(handler, "names a Java class, which cannot run here; remove it, and give --oauth-token-file or --oauth-endpoint")
	}
	s.Username = cmp.Or(f.take("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"), login["clientId"])
	s.Password = cmp.Or(f.take("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"), login["clientSecret"])
	s.OAuthScope = cmp.Or(f.take("sasl.oauthbearer.scope"), login["scope"])
	s.OAuthEndpoint = f.take(endpoint)
	if path, isFile := strings.CutPrefix(s.OAuthEndpoint, "file:"); isFile {
		token, err := os.ReadFile(strings.TrimPrefix(path, "//"))
		if err != nil {
			f.fault(endpoint, "names a token file that cannot be read: "+err.Error())
		}
		s.OAuthEndpoint, s.Token = "", strings.TrimSpace(string(token))
	}
	extend := func(name, value string) {
		if s.OAuthExtensions == nil {
			s.OAuthExtensions = map[string]string{}
		}
		s.OAuthExtensions[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	for option, value := range login {
		if name, found := strings.CutPrefix(option, "extension_"); found {
			extend(name, value)
		}
	}
	for pair := range strings.SplitSeq(f.take("sasl.oauthbearer.extensions"), ",") {
		if name, value, found := strings.Cut(pair, "="); found {
			extend(name, value)
		}
	}
	f.take("sasl.oauthbearer.method", "sasl.oauthbearer.header.urlencode", "sasl.oauthbearer.sub.claim.name", "sasl.oauthbearer.scope.claim.name")
}

// readJAAS gives the options of the login module.
func (f *propertiesFile) readJAAS() map[string]string {
	const key = "sasl.jaas.config"
	const option = `([\w.$-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`
	text := f.take(key)
	if text == "" {
		return nil
	}
	entry := regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)((?:\s*` + option + `)*)\s*;$`).FindStringSubmatch(text)
	if entry == nil {
		f.fault(key, `cannot be read; write LoginModule required username="..." password="..."; and end each line but the last with a backslash`)
		return nil
	}
	if !slices.Contains([]string{"PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule"}, entry[1][strings.LastIndex(entry[1], ".")+1:]) {
		f.fault(key, "names a login module that is not supported; use PlainLoginModule, ScramLoginModule or OAuthBearerLoginModule")
		return nil
	}
	options, escape := map[string]string{}, regexp.MustCompile(`\\(.)`)
	for _, match := range regexp.MustCompile(option).FindAllStringSubmatch(entry[2], -1) {
		name, value := match[1], match[2]
		if value[0] == '"' || value[0] == '\'' {
			value = escape.ReplaceAllString(value[1:len(value)-1], "$1")
		}
		options[name] = value
		if hasPrefix(name, "tokenauth", "unsecuredLogin", "oauth.", "ssl.") {
			f.fault(key, fmt.Sprintf("has the option %s, which is not supported; remove it from a copy of the file", name))
		}
	}
	return options
}
