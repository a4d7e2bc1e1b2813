package kafka

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/IBM/sarama"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// tokens gives the bearer token for OAUTHBEARER, and asks for a new one when the last has expired.
type tokens struct {
	endpoint   clientcredentials.Config
	extensions map[string]string
	current    atomic.Pointer[oauth2.Token]
}

func newTokens(s Security) *tokens {
	t := &tokens{extensions: s.OAuthExtensions, endpoint: clientcredentials.Config{
		ClientID: s.Username, ClientSecret: s.Password, TokenURL: s.OAuthEndpoint, Scopes: strings.Fields(s.OAuthScope),
	}}
	t.current.Store(&oauth2.Token{AccessToken: s.Token})
	return t
}

// get never repeats the endpoint's answer, which may echo the secret.
func (t *tokens) get(ctx context.Context) (string, error) {
	if token := t.current.Load(); token.Valid() {
		return token.AccessToken, nil
	}
	token, err := t.endpoint.Token(ctx)
	if denied := new(*oauth2.RetrieveError); errors.As(err, denied) {
		return "", refuse("the OAuth endpoint gave client %q no token (HTTP %d); check --oauth-endpoint, and the client id and secret",
			t.endpoint.ClientID, (*denied).Response.StatusCode)
	} else if err != nil {
		return "", refuse("cannot get a token from the OAuth endpoint (%w); check --oauth-endpoint", err)
	}
	t.current.Store(token)
	return token.AccessToken, nil
}

// Token is called by sarama, also when a broker wants an open connection to sign in again.
func (t *tokens) Token() (*sarama.AccessToken, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	token, err := t.get(ctx)
	return &sarama.AccessToken{Token: token, Extensions: t.extensions}, err
}
