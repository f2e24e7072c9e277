package rest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestCredentialsGoOnlyToTheirHost(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/v1/oauth/tokens":
			_, _ = fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
		case r.FormValue("client_id") == "me" && r.FormValue("client_secret") == "hunter2":
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprint(w, `{"access_token":"earned","token_type":"bearer"}`)
		default:
			http.Error(w, r.FormValue("client_secret")+" is wrong", http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	catalog, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	const refused = "refused"
	for credentials, want := range map[string]string{
		"":                                     "",
		"http://:given@" + catalog.Host:        "Bearer given",
		"http://me:hunter2@" + catalog.Host:    "Bearer earned",
		"https://:given@" + catalog.Host:       "",
		"http://:given@127.0.0.1:1":            "",
		"http://other:hunter2@" + catalog.Host: refused,
		"hunter2":                              refused,
	} {
		t.Setenv(credentialsVariable, credentials)
		var got string
		client, err := newClient(catalog)
		if err == nil {
			err = call(t.Context(), client, server.URL, nil, &got)
		}
		if err != nil && !strings.Contains(err.Error(), "hunter2") {
			got = refused
		}
		if got != want {
			t.Errorf("%q sent %q, %v", credentials, got, err)
		}
	}
}
