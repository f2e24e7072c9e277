package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
)

func TestRepairAsksBeforeItAcceptsALoss(t *testing.T) {
	dir := t.TempDir()
	expect(t, exitOK, "id,p\n1,a\n2,b\n3,c\n", "upsert", dir, "-", "--key", "id", "--partition-by", "p")
	storetest.Must(t, os.RemoveAll(filepath.Join(dir, "p=a")))
	storetest.Must(t, os.Remove(filepath.Join(dir, "p=b", ".hoodie_partition_metadata")))

	for _, command := range []string{"scan", "verify"} {
		if out := expect(t, exitFailed, "", command, dir); !strings.Contains(out, "p=a/") {
			t.Errorf("%s does not name the lost file: %s", command, out)
		}
	}
	asked := expect(t, exitFailed, "no\n", "repair", dir)
	if !strings.Contains(asked, "gives up 1 row") || !strings.Contains(asked, "p=b/.hoodie_partition_metadata") {
		t.Errorf("the question is %s", asked)
	}
	expect(t, exitFailed, "", "verify", dir)
	expect(t, exitOK, "", "repair", dir, "--yes")
	expectRows(t, "2,b 3,c", dir)
}
