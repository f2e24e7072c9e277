package main

import "testing"

func TestRowsByCondition(t *testing.T) {
	dir := t.TempDir()
	const rides = "id,city,fare,status,at\n" +
		"1,Oslo,12.5,open,2030-06-01\n2,Oslo,8,open,2031-06-01\n3,Lima,,open,2030-01-01\n"
	expect(t, exitOK, rides, "upsert", dir, "-", "--key", "id", "--partition-by", "city")
	expectRows(t, "1", dir, "--columns", "id", "--where", "city = 'Oslo' AND fare > 10")
	expectRows(t, "2", dir, "--columns", "id", "--where", "NOT fare > 10")

	expect(t, exitOK, "", "update", dir, "--set", "status=closed", "--set", "city = 'Rome'",
		"--where", "at < '2031-01-01'")
	expect(t, exitOK, "", "delete", dir, "--where", "id IN (1, 2)", "--dry-run")
	expect(t, exitOK, "", "delete", dir, "--where", "fare IS NULL")
	expect(t, exitUsage, "", "delete", dir)
	expect(t, exitUsage, "", "delete", dir, "-", "--where", "id = 1")
	expect(t, exitUsage, "", "delete", dir, "--where", "")
	expect(t, exitUsage, "", "delete", dir, "--where", "id = 1", "--where", "id = 2")
	expect(t, exitUsage, "", "update", dir, "--set", "status=x")
	expectRows(t, "1,Rome,closed 2,Oslo,open", dir, "--columns", "id,city,status")
}
