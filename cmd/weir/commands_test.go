package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

// expect runs a command line, checks its exit code and returns all that it printed.
func expect(t *testing.T, code int, stdin string, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if got := run(t.Context(), args, strings.NewReader(stdin), &out, &out); got != code {
		t.Fatalf("weir %v: exit code %d, want %d: %s", args, got, code, &out)
	}
	return out.String()
}

func expectRows(t *testing.T, want string, args ...string) {
	t.Helper()
	lines := strings.Fields(expect(t, exitOK, "", append([]string{"scan"}, args...)...))[1:]
	slices.Sort(lines)
	if strings.Join(lines, " ") != want {
		t.Fatalf("scan %v gave %v, want %s", args, lines, want)
	}
	expect(t, exitOK, "", "verify", args[0])
}

func TestCommandsInTurn(t *testing.T) {
	dir := t.TempDir()
	expect(t, exitOK, "id,p,v\n1,a,x\n2,b,=1+1\n", "upsert", dir, "-", "--key", "id", "--partition-by", "p")
	first := strings.Fields(expect(t, exitOK, "", "savepoint", dir))[1]
	expect(t, exitOK, "id,p,v\n3,c,y\n", "upsert", dir, "-", "--dry-run")
	expect(t, exitOK, `{"id":1,"v":"z"}`, "upsert", dir, "-", "--partial")
	expectRows(t, `1,a,z 2,b,"'=1+1"`, dir)
	expectRows(t, "1,a,z", dir, "--since", first)
	expectRows(t, "x", dir, "--as-of", first, "--key", "1", "--columns", "v")
	expectRows(t, "2,b,=1+1", dir, "--partition", "p=b", "--verbatim")
	expect(t, exitOK, "id,p,v\n4,b,w\n", "overwrite", dir, "-", "--partitions")
	expect(t, exitOK, "", "drop-partition", dir, "p=a")
	for _, command := range []string{"compact", "clean", "timeline", "info", "adopt"} {
		expect(t, exitOK, "", command, dir)
	}
	expect(t, exitFailed, "no\n", "restore", dir, first)
	expectRows(t, "4,b,w", dir)
	expect(t, exitOK, "y\n", "restore", dir, first)
	expect(t, exitOK, "ID,other\n2,01/02/2024\n", "delete", dir, "-")
	expectRows(t, "1,a,x", dir)
}

func TestUpsertDeletesMissingRows(t *testing.T) {
	dir := t.TempDir()
	flags := []string{"--key", "id", "--partition-by", "p", "--keys-per-partition"}
	expect(t, exitOK, "id,p\n1,a\n2,a\n3,b\n", append([]string{"upsert", dir, "-"}, flags...)...)
	expect(t, exitFailed, "id,p\n", "upsert", dir, "-", "--delete-missing")
	letters := filepath.Join(t.TempDir(), "bad.jsonl")
	expect(t, exitUsage, "id,p\n1,a\n", "upsert", dir, "-", "--delete-missing", "--dead-letters", letters)
	expect(t, exitOK, "id,p\n1,a\n", "upsert", dir, "-", "--delete-missing", "--dry-run")
	expectRows(t, "1,a 2,a 3,b", dir)
	expect(t, exitOK, "id,p\n1,a\n4,c\n", "upsert", dir, "-", "--delete-missing")
	expectRows(t, "1,a 4,c", dir)
}

func TestFailedFirstLoadLeavesNoTable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "t")
	expect(t, exitFailed, "id,v\n\"\",a\n", "upsert", dir, "-", "--key", "id")
	expect(t, exitOK, "id,v\n1,a\n", "upsert", dir, "-", "--key", "id", "--dry-run")
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Fatalf("the directory is there: %v", err)
	}
	expect(t, exitNoTable, "", "scan", dir)
	expect(t, exitUsage, "", "scan", dir, "--format", "xml")
	expect(t, exitOK, "id,v\n1,a\n", "upsert", dir, "-", "--key", "v")
	expect(t, exitFailed, "id,v\n1,b\n", "upsert", dir, "-", "--key", "id")
	expectRows(t, "1,a", dir)
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestClosedPipeAndInterruption(t *testing.T) {
	dir := t.TempDir()
	expect(t, exitOK, "id\n1\n", "upsert", dir, "-", "--key", "id")
	var stderr bytes.Buffer
	if code := run(t.Context(), []string{"scan", dir}, nil, closedPipe{}, &stderr); code != exitOK || stderr.Len() > 0 {
		t.Errorf("a closed pipe gave %d: %s", code, &stderr)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	code := run(ctx, []string{"upsert", dir, "-"}, strings.NewReader("id\n2\n"), io.Discard, io.Discard)
	if code != exitInterrupted {
		t.Errorf("an interruption gave %d", code)
	}
	expectRows(t, "1", dir)
}

func TestScanOutputReadsBack(t *testing.T) {
	for seed := range uint64(12) {
		rng := testrows.Rand(seed)
		schema := testrows.Schema(rng, 6, testrows.Field("id", arrow.PrimitiveTypes.Int64))
		rows := testrows.Rows(rng, schema, 50)
		for i := range rows {
			rows[i][0] = int64(i)
		}
		load := func(rows []testrows.Row) string {
			dir, reader := t.TempDir(), testrows.Reader(memory.DefaultAllocator, schema, rows, 20)
			defer reader.Release()
			if _, err := table.Upsert(t.Context(), dir, reader, table.Config{Key: []string{"id"}}, nil); err != nil {
				t.Fatal(err)
			}
			return dir
		}
		source := load(rows)
		for _, format := range []string{"csv", "jsonl", "arrow", "parquet"} {
			copied := load(nil)
			scanned := expect(t, exitOK, "", "scan", source, "--format", format)
			expect(t, exitOK, scanned, "upsert", copied, "-", "--guarded")
			if diff := testrows.DiffSets(storedRows(t, copied), rows); diff != "" {
				t.Errorf("seed %d, %s: %s", seed, format, diff)
			}
			expect(t, exitOK, "", "verify", copied)
		}
	}
}

func storedRows(t *testing.T, dir string) []testrows.Row {
	tbl, err := table.Open(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tbl.Close() }()
	reader, err := tbl.Scan(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := testrows.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
