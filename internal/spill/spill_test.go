package spill

import (
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/memory"
)

func TestASpoolGivesBackEachBucketInMemoryAndSpilled(t *testing.T) {
	const buckets, records = 7, 200_000
	for _, budgetBytes := range []int64{1, 2 << 20, 1 << 30} {
		budget, file := memory.NewBudget(budgetBytes), NewFile(t.TempDir())
		spool := NewSpool(budget, file)
		staging := new(Staging).Begin(spool)
		for i := range int32(records) {
			staging.AddRecord(int(i%buckets), Record{i, -i})
		}
		storetest.Must(t, staging.End())
		seen := map[Record]bool{}
		for bucket := range buckets + 1 {
			storetest.Must(t, spool.EachRecord(bucket, func(r Record) {
				seen[r] = true
				if int(r[0])%buckets != bucket || r[1] != -r[0] {
					t.Fatalf("bucket %d has %v", bucket, r)
				}
			}))
		}
		spilled := file.Size() > 0
		spool.Close()
		file.Close()
		if len(seen) != records || spilled == (budgetBytes == 1<<30) || budget.Usage().Index != 0 {
			t.Errorf("budget %d: %d records, spilled %t, %+v", budgetBytes, len(seen), spilled, budget.Usage())
		}
	}
}
