package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func expectToSay(t *testing.T, said string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(said, part) {
			t.Errorf("%q is not in: %s", part, said)
		}
	}
}

func TestSummaryNamesTheValueThatMadeText(t *testing.T) {
	const text = "id,n,word\n1,5,a\n2,tbd,b\n3,7,8\n"
	said := expect(t, exitOK, text, "upsert", t.TempDir(), "-", "--key", "id")
	expectToSay(t, said, `column "n" is text`, `line 3: "tbd"`)
	if strings.Contains(said, `"word"`) {
		t.Errorf("a column of words is noted: %s", said)
	}
	expectToSay(t, expect(t, exitOK, text, "upsert", t.TempDir(), "-", "--key", "id", "--json"), `"inserted":3`,
		`"notes":[`)
}

func TestRefusalsNameTheLineAndTheFlag(t *testing.T) {
	for text, want := range map[string]string{
		"id,at\n1,1\n\n\"two\nlines\",2\n\"\",3\n": `standard input: line 6: column "id"`,
		"id,at\n1,01/02/2024\n":                    "(--date-order, --schema)",
		"id,at\n1,soon\n":                          `the ordering column "at" would be text`,
		"id,at\n\xe9,1\n":                          "(--encoding)",
	} {
		expectToSay(t, expect(t, exitFailed, text, "upsert", t.TempDir(), "-", "--key", "id", "--order-by", "at"), want)
	}
}

func TestLateValueDecidesANewTablesType(t *testing.T) {
	dir := t.TempDir()
	text := "id,v\n" + strings.Repeat("1,1234567890\n", 30_000) + "2,007\n"
	for _, command := range []string{"upsert", "overwrite"} {
		table := filepath.Join(dir, command)
		expect(t, exitOK, text, command, table, "-", "--key", "id")
		if got := jsonRows(t, table); got != `{"id":1,"v":"1234567890"} {"id":2,"v":"007"}` {
			t.Errorf("%s gave %s", command, got)
		}
	}
}

func TestNanosecondsAndEpochsOrderRows(t *testing.T) {
	dir := t.TempDir()
	const text = "Order ID,at\n1,2031-01-01T00:00:04.500000001Z\n1,2031-01-01T00:00:04Z\n"
	expect(t, exitOK, text, "upsert", dir, "-", "--key", "Order ID", "--order-by", "at")
	expect(t, exitOK, `{"order_id":2,"at":1700000000000}`, "upsert", dir, "-", "--schema", "at:epoch_ms")
	const want = `{"Order_ID":1,"at":"2031-01-01T00:00:04.5Z"} {"Order_ID":2,"at":"2023-11-14T22:13:20Z"}`
	if got := jsonRows(t, dir); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDeadLettersLetGoodRowsLoad(t *testing.T) {
	dir, letters := t.TempDir(), filepath.Join(t.TempDir(), "bad.jsonl")
	expect(t, exitOK, "id,n\na,1\n", "upsert", dir, "-", "--key", "id")
	const text = "id,n\nb,2\nc,many\nd\n,4\n\xe9,5\n\"f\"x,6\ng,7\n"
	args := []string{"upsert", dir, "-", "--dead-letters", letters}
	expectToSay(t, expect(t, exitOK, text, append(args, "--dry-run")...), "5 dead letters")
	expectToSay(t, expect(t, exitOK, text, args...), "2 inserted", "5 dead letters")
	expectToSay(t, expect(t, exitOK, `{"id":"h","n":8}`+"\n"+`{"id":"i","stray":`, args...), "1 dead letter ")
	expectRows(t, "a,1 b,2 g,7 h,8", dir)

	written, err := os.ReadFile(letters)
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(text, "\n")
	for i, line := range strings.Split(string(written), "\n")[:5] {
		var letter deadLetter
		err := json.Unmarshal([]byte(line), &letter)
		if err != nil || letter.Line != i+3 || string(letter.Value) != rows[i+2] || letter.Error == "" {
			t.Errorf("letter %d is %s: %v", i, line, err)
		}
	}

	said := expect(t, exitFailed, "id,n\nz,many\n", "overwrite", dir, "-", "--dead-letters", letters)
	expectToSay(t, said, "every row is bad", `line 2: column "n"`)
	expectRows(t, "a,1 b,2 g,7 h,8", dir)
}

func TestRowsThatTheTableRefusesAreDeadLetters(t *testing.T) {
	source, dir, letters := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "bad.jsonl")
	expect(t, exitOK, "n,id\n1,\n2,b\n", "upsert", source, "-", "--key", "n")
	parquet := expect(t, exitOK, "", "scan", source, "--format", "parquet")
	args := []string{"upsert", dir, "-", "--key", "id", "--dead-letters", letters}
	expectToSay(t, expect(t, exitOK, parquet, args...), "1 inserted", "1 dead letter ")
	expectToSay(t, expect(t, exitOK, "n,id\n3,c\n\n4,\"\"\n", args...), "1 inserted", "1 dead letter ")
	written, err := os.ReadFile(letters)
	if err != nil {
		t.Fatal(err)
	}
	expectToSay(t, string(written), `{"file":"standard input","row":0,`, `{"file":"standard input","line":4,`)

	said := expect(t, exitFailed, "n,id\n5,\"\"\n", "overwrite", dir, "-", "--dead-letters", letters)
	expectToSay(t, said, "every row is bad")
	expectRows(t, "2,b 3,c", dir)
}
