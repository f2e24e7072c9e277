package files_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/weirlake/weir/source/files"
	_ "github.com/weirlake/weir/store/s3"
)

func TestObjectReplacedAtAnyRequestGivesNoMixture(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "dummy")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy")
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	backend := s3mem.New()
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	put := func(content string) {
		_, err := backend.PutObject("bucket", "in/a.csv", nil, strings.NewReader(content), int64(len(content)), nil)
		if err != nil {
			t.Error(err)
		}
	}
	var untilReplaced atomic.Int64
	s3 := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if untilReplaced.Add(-1) == 0 {
			put("b,a\n3,4\n") // of the same size
		}
		s3.ServeHTTP(w, r)
	}))
	defer server.Close()
	location := "s3://bucket/in/a.csv?region=us-east-1&use_path_style=true&endpoint=" + server.URL

	refused := 0
	for request := int64(1); untilReplaced.Load() <= 0; request++ {
		put("a,b\n1,2\n")
		untilReplaced.Store(request)
		var got string
		err := files.Load(t.Context(), []string{location}, nil, func(in *files.Input) (err error) {
			got, err = rowsOf(t.Context(), in)
			return err
		})
		if errors.Is(err, files.ErrChanged) {
			refused++
		} else if err != nil || got != "{a:1,b:2}" && got != "{b:3,a:4}" {
			t.Errorf("replaced at request %d, it gave %s, %v", request, got, err)
		}
	}
	if refused == 0 {
		t.Error("no replacement was noticed")
	}
}
