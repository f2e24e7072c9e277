package main

import (
	"strings"
	"testing"
)

func TestAlterMendsColumns(t *testing.T) {
	dir := t.TempDir()
	weir := func(wantCode int, args ...string) string {
		t.Helper()
		var output strings.Builder
		input := strings.NewReader("Order ID,Margin %,notes,zip\na,1.5,x,1234\n")
		if code := run(t.Context(), args, input, &output, &output); code != wantCode {
			t.Fatalf("%v exited with %d: %s", args, code, &output)
		}
		return strings.TrimSpace(output.String())
	}
	weir(0, "upsert", dir, "-", "--key=Order ID")
	weir(2, "alter", dir, "--rename=notes")
	weir(2, "alter", dir, "--rename=notes=a", "--rename=notes=b")
	weir(0, "alter", dir, "--rename=Margin %=pct", "--drop=notes", "--retype=zip:string")
	if got := weir(0, "scan", dir, "--format=jsonl"); got != `{"Order_ID":"a","pct":1.5,"zip":"1234"}` {
		t.Fatal(got)
	}
}
