package plan

const (
	// A file below FileBytes/indexedFileShare is searched about as fast as it is opened.
	indexedFileShare = 8
	// So many files are searched quickly enough without a key index.
	unindexedFiles = 2
)

// chooseKeyIndexes gives one to the large files of a large table. The writes to a
// small table pay nothing for them. With logs any table has them, since the search is
// then most of a small commit's work.
func (b *builder) chooseKeyIndexes() {
	least := b.request.Sizes.FileBytes / indexedFileShare
	large := 0
	for _, g := range b.request.Verdicts.Groups {
		if g.Slice.Base != nil && g.Slice.Base.Size >= least {
			large++
		}
	}
	for _, t := range b.plan.Tasks {
		t.KeyIndex = b.plan.StoredBytes(t) >= float64(least)
		if t.KeyIndex && t.Old == nil {
			large++
		}
	}
	if b.plan.Layout.Table.Properties.MergeOnRead() {
		return
	}
	// An insert is planned in shares, and only its tasks' numbers tell of the earlier ones.
	for _, t := range b.plan.Tasks {
		t.KeyIndex = t.KeyIndex && (large > unindexedFiles || (t.Old == nil && t.Number >= unindexedFiles))
	}
}
