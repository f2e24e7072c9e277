package main

import (
	"strings"
	"testing"
)

func TestAlterChangesWhatInfoShows(t *testing.T) {
	dir := t.TempDir()
	weir := func(wantCode int, args ...string) string {
		t.Helper()
		var output strings.Builder
		input := strings.NewReader("id,ts,zone\na,1,north\n")
		if code := run(t.Context(), args, input, &output, &output); code != wantCode {
			t.Fatalf("%v exited with %d: %s", args, code, &output)
		}
		return strings.Join(strings.Fields(output.String()), " ")
	}
	weir(0, "upsert", dir, "-", "--key=id", "--order-by=ts", "--partition-by=zone")
	weir(0, "alter", dir, "--keep-commits=50", "--spark-index=global_bloom", "--tombstone-expiry=48h")
	weir(0, "alter", dir, "--keep-for=2h", "--last-write-wins")
	weir(2, "alter", dir, "--tombstone-expiry=0")
	weir(2, "alter", dir, "--order-by=ts", "--last-write-wins")

	weir(1, "alter", dir, "--max-log-age=5m")
	weir(2, "alter", dir, "--type=mor")
	weir(0, "alter", dir, "--type=merge-on-read", "--max-log-age=5m")
	weir(1, "upsert", dir, "-", "--type=copy-on-write")

	info := weir(0, "info", dir)
	for _, want := range []string{
		"key scope table", "the last write wins", "retention 50 commits, 2h0m0s",
		"tombstone expiry 48h0m0s", "spark index GLOBAL_BLOOM", "type merge-on-read max log age 5m0s",
	} {
		if !strings.Contains(info, want) {
			t.Errorf("%q is missing from: %s", want, info)
		}
	}
}
