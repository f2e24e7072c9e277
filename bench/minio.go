package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// The link of -link is about what a small container has to S3.
const (
	linkDelay          = 30 * time.Millisecond // for each request
	linkBytesPerSecond = 100 << 20             // each way
	linkBurstBytes     = 1 << 20
)

// startMinIO points this process and its children at a new server, and at nothing else.
func (b *bench) startMinIO(ctx context.Context) error {
	server, err := start(ctx, b.python("scripts/services.py"), "TMPDIR="+b.scratch)
	if err != nil {
		return fmt.Errorf("%w: run scripts/install python minio", err)
	}
	b.running["minio"], b.root = server, "s3://weir"
	var environment map[string]string
	if err := server.receive(&environment); err != nil {
		return err
	}
	if b.link {
		direct, err := url.Parse(environment["AWS_ENDPOINT_URL"])
		if err != nil {
			return err
		}
		link := httptest.NewServer(slowLink(direct))
		context.AfterFunc(ctx, link.Close)
		environment["AWS_ENDPOINT_URL"], environment["AWS_ENDPOINT_URL_S3"] = link.URL, link.URL
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for name, value := range environment {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// slowLink passes requests on to a server. It keeps their Host header, which is signed.
func slowLink(server *url.URL) http.Handler {
	up := rate.NewLimiter(linkBytesPerSecond, linkBurstBytes)
	down := rate.NewLimiter(linkBytesPerSecond, linkBurstBytes)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Body = throttled{r.Body, down}
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(linkDelay)
		r.Body = throttled{r.Body, up}
		proxy.ServeHTTP(w, r)
	})
}

// throttled is a body that shares a link with others.
type throttled struct {
	io.ReadCloser
	link *rate.Limiter
}

func (t throttled) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p[:min(len(p), linkBurstBytes)])
	time.Sleep(t.link.ReserveN(time.Now(), n).Delay())
	return n, err
}
