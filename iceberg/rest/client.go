package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// credentialsVariable holds a URL with the credentials for its host. The table
// says where its catalog is, so whoever can write the table could otherwise
// have them sent anywhere.
const credentialsVariable = "WEIR_CATALOG_CREDENTIALS"

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 64 << 20
)

// newClient returns a client that signs its requests, if there are credentials for the catalog.
func newClient(catalog *url.URL) (*http.Client, error) {
	plain := &http.Client{
		Timeout: requestTimeout,
		// The signing transport would send the token on to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	text := os.Getenv(credentialsVariable)
	if text == "" {
		return plain, nil
	}
	given, err := url.Parse(text)
	if err != nil || given.User == nil {
		return nil, fmt.Errorf("%s must be https://:TOKEN@HOST or https://CLIENT:SECRET@HOST", credentialsVariable)
	}
	if given.Scheme != catalog.Scheme || given.Host != catalog.Host {
		return plain, nil
	}
	signing := *plain
	signing.Transport = &oauth2.Transport{Source: tokenSource(given, catalog, plain)}
	return &signing, nil
}

func tokenSource(given, catalog *url.URL, client *http.Client) oauth2.TokenSource {
	secret, _ := given.User.Password()
	if given.User.Username() == "" {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: secret})
	}
	options := given.Query()
	exchange := clientcredentials.Config{
		ClientID:     given.User.Username(),
		ClientSecret: secret,
		TokenURL:     cmp.Or(options.Get("token_url"), catalog.JoinPath("v1/oauth/tokens").String()),
		Scopes:       []string{cmp.Or(options.Get("scope"), "catalog")},
		AuthStyle:    oauth2.AuthStyleInParams,
	}
	// Tokens are renewed long after the call that opened the catalog has ended.
	return exchange.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client))
}

// statusError is the catalog's refusal of a request.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	if e.status == http.StatusUnauthorized || e.status == http.StatusForbidden {
		// Its message might repeat the token.
		return fmt.Sprintf("the catalog answered %d: check %s", e.status, credentialsVariable)
	}
	return fmt.Sprintf("the catalog answered %d: %s", e.status, e.message)
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && refusal.status == status
}

// call posts a request, or gets the address if the request is nil. The reply may be nil too.
func call(ctx context.Context, client *http.Client, address string, request, reply any) error {
	method := http.MethodGet
	var body bytes.Buffer
	if request != nil {
		method = http.MethodPost
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	sent, err := http.NewRequestWithContext(ctx, method, address, &body)
	if err != nil {
		return err
	}
	sent.Header.Set("Content-Type", "application/json")
	response, err := client.Do(sent)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the token service answered %s: check %s", refusal.Response.Status, credentialsVariable)
	}
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode != http.StatusOK {
		var refusal struct{ Error struct{ Message string } }
		_ = decoder.Decode(&refusal) // the status says enough without it
		return &statusError{response.StatusCode, refusal.Error.Message}
	}
	if reply == nil {
		return nil
	}
	return decoder.Decode(reply)
}
