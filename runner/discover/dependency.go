package discover

import (
	"errors"
	"regexp"
	"strings"

	"example.com/contract-test/reports/secret"
)

// Dependency is one as a document states it.
type Dependency struct {
	Type     string `yaml:"type,omitempty"`
	Env      string `yaml:"env"`
	Value    string `yaml:"value,omitempty"`
	Upstream string `yaml:"upstream,omitempty"`
	TLS      bool   `yaml:"tls,omitempty"`
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// anAddress has the scheme, a user, the host with any port, and the rest.
	anAddress = regexp.MustCompile(`^((?:[\w+.-]+:)*[\w+.-]+://)?([^@/?]*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?([/?;].*)?$`)
)

// ParseDependency reads the name of a variable that holds an HTTP API's URL, or NAME=VALUE with what the service is usually given.
// Its errors never quote the text, which may hold a password.
func ParseDependency(stated string) (Dependency, error) {
	name, value, hasValue := strings.Cut(stated, "=")
	d, parts := Dependency{Env: name}, anAddress.FindStringSubmatch(value)
	switch {
	case !variableName.MatchString(name):
		return d, errors.New("--dependency takes the name of the variable in which the service finds it, such as PAYMENTS_URL, or NAME=ADDRESS")
	case !hasValue:
		return d, nil
	case value == "grpc":
		d.Type = "grpc"
		return d, nil
	case len(secret.InText(value)) > 0 || parts != nil && strings.Contains(parts[2], ":"):
		return d, errors.New("--dependency holds a password, which would be written into the contract; leave it out, and give it to the service in a variable of its own")
	case parts == nil:
		return d, errors.New("--dependency NAME=ADDRESS takes a URL, host:port or grpc; for any other form, write the dependency in an overlay")
	}
	scheme, user, host, port, rest := parts[1], parts[2], parts[3], parts[4], parts[5]
	d.Value = scheme + user + "{address}" + rest
	if web := strings.ToLower(scheme); web == "http://" || web == "https://" {
		d.TLS = web == "https://"
		return d, nil
	}
	if port == "" {
		return d, errors.New("--dependency needs the port of the server, such as postgresql://localhost:5432/orders")
	}
	d.Type, d.Upstream = "tcp", host+port
	return d, nil
}
