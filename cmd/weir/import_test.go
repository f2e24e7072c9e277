package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// wantImport runs weir import, and checks its exit code and a part of its output.
func wantImport(t *testing.T, code int, part string, args ...string) string {
	t.Helper()
	var out strings.Builder
	got := run(t.Context(), append([]string{"import"}, args...), nil, &out, &out)
	if got != code || !strings.Contains(out.String(), part) {
		t.Fatalf("exit code %d and %q, want %d and %q", got, out.String(), code, part)
	}
	return out.String()
}

func TestImportFromSQLite(t *testing.T) {
	file, target := filepath.Join(t.TempDir(), "shop #1 100%.db"), filepath.Join(t.TempDir(), "orders")
	execute := func(statements string) {
		db, err := sql.Open("sqlite", file)
		if err == nil {
			_, err = db.ExecContext(t.Context(), statements)
			_ = db.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	with := func(flags ...string) []string {
		return append([]string{target, "sqlite:" + file, "--table", "orders"}, flags...)
	}

	wantImport(t, exitFailed, "no such file", with()...)
	execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, version INTEGER)")
	execute("INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3)")
	wantImport(t, exitUsage, "query", with("--query", "SELECT 1")...)
	wantImport(t, exitFailed, "gap", with("--range", "id IN (1, 4)", "--range", "id = 3")...)
	wantImport(t, exitOK, "nothing committed: 3 inserted", with("--dry-run", "--ranges", "2")...)
	if _, err := os.Stat(filepath.Join(target, ".hoodie")); !os.IsNotExist(err) {
		t.Fatalf("a table was created: %v", err)
	}

	wantImport(t, exitOK, "3 inserted", with("--watermark", "version")...)
	wantImport(t, exitOK, "nothing to commit", with("--watermark", "version")...)
	execute("UPDATE orders SET version = 4 WHERE id = 1")
	wantImport(t, exitOK, `"inserted":0,"updated":1`, with("--watermark", "version", "--json")...)
	wantImport(t, exitOK, "3 updated", with("--watermark", "version", "--checkpoint-name", "again")...)
	wantImport(t, exitOK, "2 updated", target, "sqlite:"+file, "--query", "SELECT * FROM orders WHERE id > 1")
	execute("DELETE FROM orders WHERE id = 2")
	wantImport(t, exitOK, "0 updated, 1 deleted", with("--watermark", "version", "--delete-missing")...)
	wantImport(t, exitFailed, "version", with("--key", "version")...)
}

func TestImportRepeatsNoPassword(t *testing.T) {
	// Each is refused before a connection is tried.
	for _, args := range [][]string{
		{t.TempDir(), "postgres://app:hunter2@127.0.0.1:port/shop"},
		{t.TempDir(), "postgres://app:a@hunter2@127.0.0.1/shop"},
		{t.TempDir(), "postgres://app:1/hunter2@127.0.0.1/shop"},
		{t.TempDir(), "postgres://127.0.0.1/shop?password=hunter2&sslmode=wrong"},
		{t.TempDir(), "mysql://app:hunter2@127.0.0.1/shop"},
		{t.TempDir(), "host=127.0.0.1 password=hunter2"},
		{"postgres://app:hunter2@127.0.0.1/shop", t.TempDir()},
		{t.TempDir(), "orders", "postgres://app:hunter2@127.0.0.1/shop"},
	} {
		out := wantImport(t, exitUsage, "weir: ", append(args, "--table", "orders")...)
		if strings.Contains(out, "hunter2") {
			t.Errorf("the password is in %q", out)
		}
	}
}
