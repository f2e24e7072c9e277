package object_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/outage"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	_ "github.com/weirlake/weir/store/azure"
)

func s3Error(status int, code, region string) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Amz-Bucket-Region", region)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func TestS3ThrottlingIsRetriedWhateverItsStatus(t *testing.T) {
	c := startS3(t)
	s := c.ready(t)
	c.next(s3Error(400, "ThrottlingException", ""), s3Error(400, "KMS.ThrottlingException", ""),
		s3Error(503, "SlowDown", ""))
	must(t, s.Put(t.Context(), "a", nil))

	c.next(s3Error(400, "InvalidArgument", ""))
	if s.Put(t.Context(), "a", nil) == nil {
		t.Fatal("a bad request was repeated")
	}
}

func TestARedirectNamesTheRegion(t *testing.T) {
	c := startS3(t)
	c.every(s3Error(301, "PermanentRedirect", "eu-north-1"))
	_, err := c.open(t, "/table").Get(t.Context(), "a")
	if err == nil || !strings.Contains(err.Error(), "region=eu-north-1") {
		t.Fatalf("got %v", err)
	}
}

func TestMissingS3CredentialsAreNeitherAnOutageNorAMissingObject(t *testing.T) {
	c := startS3(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	for _, name := range []string{
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	} {
		t.Setenv(name, "")
	}
	// startS3 has switched the last source, the instance's role, off: no request is made.
	_, err := c.open(t, "/table").Get(t.Context(), "a")
	wantError(t, err, fs.ErrPermission)
}

func TestAReplacedObjectIsNeverReadAsAMixture(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s := c.ready(t)
		f := storetest.Stored(t, s, "file", []byte("old old"))
		_, err := f.ReadAt(make([]byte, 3), 0)
		must(t, err)
		must(t, s.Put(t.Context(), "file", []byte("new new")))
		_, err = f.ReadAt(make([]byte, 3), 4)
		wantError(t, err, store.ErrChanged)
	})
}

// startAzure returns a store whose every request gets this answer. The interop tests have a whole server.
func startAzure(t *testing.T, answer http.HandlerFunc) store.Store {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	t.Setenv("AZURE_STORAGE_KEY", "")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "sv=2025-01-05&sig=hunter2")
	options := "?storage_account=test&localemu=true&protocol=http&domain=" + server.Listener.Addr().String()
	return open(t, "azblob://container/table"+options)
}

func TestAzureErrorsHaveTypesAndHideTheToken(t *testing.T) {
	for code, c := range map[string]struct {
		status int
		want   error
	}{
		"BlobNotFound":         {404, fs.ErrNotExist},
		"AuthenticationFailed": {403, fs.ErrPermission},
		"BlobAlreadyExists":    {409, store.ErrChanged},
		"ServerBusy":           {503, store.ErrUnavailable},
		"no reply":             {0, store.ErrUnavailable},
	} {
		s := startAzure(t, func(w http.ResponseWriter, _ *http.Request) {
			if c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("X-Ms-Error-Code", code)
			w.WriteHeader(c.status)
		})
		hurried := outage.Watching(t.Context(), nil)
		outage.Of(hurried).GiveUp()
		_, err := s.Get(hurried, "a")
		wantError(t, err, c.want)
		if text := err.Error() + s.URL(); strings.Contains(text, "hunter2") {
			t.Errorf("%s shows the token: %s", code, text)
		}
	}
}
