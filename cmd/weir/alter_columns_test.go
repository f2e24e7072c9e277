package main

import (
	"strings"
	"testing"
)

func TestTheTextOfAUUIDFindsItsKeyOfBytes(t *testing.T) {
	dir := t.TempDir()
	var output strings.Builder
	for _, id := range []string{"C35tUjwaT36aEF0sjk9qAQ==", "0b7e6d52-3c1a-4f7e-9a10-5d2c8e4f6a01"} {
		output.Reset()
		args := []string{"upsert", dir, "-", "--key=id", "--schema=id:binary"}
		if code := run(t.Context(), args, strings.NewReader("id,n\n"+id+",1\n"), &output, &output); code != 0 {
			t.Fatal(&output)
		}
	}
	if !strings.Contains(output.String(), "0 inserted, 1 updated") {
		t.Fatal(&output)
	}
}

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
	weir(2, "alter", dir, "--retype=zip:epoch_ms")
	weir(2, "alter", dir, "--rename=notes=a", "--rename=notes=b")
	weir(0, "alter", dir, "--rename=Margin %=pct", "--drop=notes", "--retype=zip:string")
	if got := weir(0, "scan", dir, "--format=jsonl"); got != `{"Order_ID":"a","pct":1.5,"zip":"1234"}` {
		t.Fatal(got)
	}
}
