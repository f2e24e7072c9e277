package metatable

import "github.com/weirlake/weir/internal/fileview"

// filesOf lists new files and their partitions, and takes deleted files off the list.
//
// An emptied partition stays listed. Records apply in the order of their instants'
// times, so its removal could overrule a write that began earlier and ends later.
func filesOf(written []fileview.Written, deleted []fileview.File) source {
	lists := map[string]map[string]fileInfo{}
	add := func(key, name string, info fileInfo) {
		if lists[key] == nil {
			lists[key] = map[string]fileInfo{}
		}
		lists[key][name] = info
	}
	// Hudi logs this record in every deltacommit, so none is without a file.
	lists[partitionsKey] = map[string]fileInfo{}
	for _, w := range written {
		add(partitionsKey, partitionName(w.File.Partition), fileInfo{})
		add(partitionName(w.File.Partition), w.File.Name, fileInfo{Size: w.File.Size})
	}
	for _, f := range deleted {
		add(partitionName(f.Partition), f.Name, fileInfo{Deleted: true})
	}
	return func(b *blockWriter) error {
		for key, files := range lists {
			r := &record{Type: filesType, Files: files}
			if key == partitionsKey {
				r.Type = partitionsType
			}
			if err := b.add(key, r); err != nil {
				return err
			}
		}
		return b.flush()
	}
}
