package main

import "testing"

func TestAppend(t *testing.T) {
	dir, keyed := t.TempDir(), t.TempDir()
	const clicks = "page,at\nhome,2031-01-01T10:00:00Z\nhome,2031-01-01T10:00:00Z\n"
	expect(t, exitOK, clicks, "append", dir, "-", "--partition-by", "day(at)")
	expect(t, exitOK, "page,at\ncart,2031-01-02T10:00:00Z\n", "append", dir, "-")
	expect(t, exitOK, "", "compact", dir)
	expect(t, exitOK, "", "info", dir)
	expectRows(t, "cart home home", dir, "--columns", "page")

	expect(t, exitOK, "id\n1\n", "upsert", keyed, "-", "--key", "id")
	expect(t, exitFailed, "id\n1\n", "append", keyed, "-")
	expectRows(t, "1", keyed)
}
