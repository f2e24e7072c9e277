package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
)

func TestThePageShowsThisProgramAndItsOutput(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		storetest.Must(t, err)
		return string(data)
	}
	page := read("../../docs/getting-started.md")
	_, program, _ := strings.Cut(read("main.go"), "\n")
	if !strings.Contains(page, "```go\n"+program+"```") {
		t.Error("the page has another program")
	}

	dir := t.TempDir()
	t.Chdir(dir)
	output, err := os.Create(filepath.Join(dir, "output"))
	storetest.Must(t, err)
	stdout := os.Stdout
	os.Stdout = output
	err = run(t.Context())
	os.Stdout = stdout
	storetest.Must(t, err)
	storetest.Must(t, output.Close())
	if printed := read(output.Name()); !strings.Contains(page, "```text\n"+printed+"```") {
		t.Errorf("the page does not show the output:\n%s", printed)
	}
}
