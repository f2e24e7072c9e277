package mirror

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
)

// Each manifest holds a range of file groups, in the order of partition and id.
// A commit thus rewrites only the manifests of the groups that it changes, and
// finds them without opening the others.
const (
	maxManifestEntries = 128
	// rangesKey, in the header of the manifest list, gives the first group of each manifest.
	rangesKey = "weir.ranges"
)

// purgeGuard is the first entry of each manifest, marked as deleted so that queries
// pass over it. pyiceberg's purge_table ignores gc.enabled and deletes the file of
// every entry. It stops at this path, whose scheme it does not know.
const purgeGuard = "weir-guard://the-files-of-this-mirror-belong-to-a-hudi-table"

var errDamaged = errors.New("a file of the mirror is damaged")

// manifest is an entry of the manifest list, and the start of its range.
type manifest struct {
	manifestFile
	first string
}

// groupKey sorts as the groups do. No partition holds a zero byte.
func groupKey(g fileview.Group) string { return g.Partition + "\x00" + g.ID }

// manifestName is the store's name for a manifest or a manifest list.
func manifestName(absolutePath string) string { return manifestsDir + "/" + path.Base(absolutePath) }

func readManifestList(ctx context.Context, s store.Store, name string) ([]manifest, error) {
	data, err := s.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return parseManifestList(data)
}

func parseManifestList(data []byte) ([]manifest, error) {
	header, files, err := decodeAvro[manifestFile](data)
	var firsts []string
	if err != nil || json.Unmarshal(header[rangesKey], &firsts) != nil || len(firsts) != len(files) {
		return nil, errDamaged
	}
	manifests := make([]manifest, len(files))
	for i, file := range files {
		manifests[i] = manifest{file, firsts[i]}
	}
	return manifests, nil
}

// readEntries returns a manifest's entries by the key of their group.
func readEntries(ctx context.Context, s store.Store, m manifest) (map[string]entry, error) {
	data, err := s.Get(ctx, manifestName(m.Path))
	if err != nil {
		return nil, err
	}
	_, entries, err := decodeAvro[entry](data)
	if err != nil || len(entries) != m.AddedFiles+m.ExistingFiles+m.DeletedFiles {
		return nil, errDamaged
	}
	root := absolute(s, "")
	byGroup := make(map[string]entry, len(entries))
	for _, e := range entries {
		if e.Status == statusDeleted {
			continue
		}
		partition, name := path.Split(strings.TrimPrefix(e.File.Path, root))
		file, ok := fileview.ParseFile(strings.TrimSuffix(partition, "/"), name, e.File.Bytes)
		if !ok {
			return nil, errDamaged
		}
		e.Status = statusExisting
		byGroup[groupKey(file.Group())] = e
	}
	return byGroup, nil
}

// edits maps the key of a group to its new file, or to nil if the group is gone.
type edits map[string]*dataFile

// snapshotWriter makes the manifests and the manifest list of one snapshot.
type snapshotWriter struct {
	store    store.Store
	version  int
	schema   Schema
	snapshot Snapshot
	// files are the objects to store, by name.
	files map[string][]byte
}

// edit applies edits to the manifests of the last snapshot, and returns the new ones.
func (w *snapshotWriter) edit(ctx context.Context, old []manifest, changes edits) ([]manifest, error) {
	if len(old) == 0 {
		return w.cut(w.apply(map[string]entry{}, changes))
	}
	changesOf := make([]edits, len(old))
	for key, file := range changes {
		i := rangeOf(old, key)
		if changesOf[i] == nil {
			changesOf[i] = edits{}
		}
		changesOf[i][key] = file
	}
	entriesOf := make([]map[string]entry, len(old))
	err := fanout.Each(old, func(i int, m manifest) (err error) {
		if changesOf[i] != nil {
			entriesOf[i], err = readEntries(ctx, w.store, m)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var manifests []manifest
	for i, m := range old {
		if changesOf[i] == nil {
			manifests = append(manifests, m)
			continue
		}
		rewritten, err := w.cut(w.apply(entriesOf[i], changesOf[i]))
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, rewritten...)
	}
	return manifests, nil
}

// rangeOf returns the index of the manifest that holds a group, or would.
func rangeOf(manifests []manifest, key string) int {
	i, found := slices.BinarySearchFunc(manifests, key, func(m manifest, key string) int {
		return cmp.Compare(m.first, key)
	})
	if found {
		return i
	}
	return max(i-1, 0)
}

func (w *snapshotWriter) apply(entries map[string]entry, changes edits) map[string]entry {
	for key, file := range changes {
		if file == nil {
			delete(entries, key)
			continue
		}
		entries[key] = w.newEntry(statusAdded, *file)
	}
	return entries
}

func (w *snapshotWriter) newEntry(status int, file dataFile) entry {
	return entry{
		Status:       status,
		SnapshotID:   w.snapshot.ID,
		Sequence:     w.snapshot.Sequence,
		FileSequence: w.snapshot.Sequence,
		File:         file,
	}
}

// cut spreads entries evenly over as few manifests as hold them.
func (w *snapshotWriter) cut(entries map[string]entry) ([]manifest, error) {
	keys := slices.Sorted(maps.Keys(entries))
	parts := (len(keys) + maxManifestEntries - 1) / maxManifestEntries
	manifests := make([]manifest, parts)
	for i := range parts {
		part := keys[i*len(keys)/parts : (i+1)*len(keys)/parts]
		var records []entry
		for _, key := range part {
			records = append(records, entries[key])
		}
		file, err := w.addManifest(records)
		if err != nil {
			return nil, err
		}
		manifests[i] = manifest{file, part[0]}
	}
	return manifests, nil
}

func (w *snapshotWriter) addManifest(entries []entry) (manifestFile, error) {
	schema, err := json.Marshal(w.schema)
	if err != nil {
		return manifestFile{}, err
	}
	header := map[string][]byte{
		"format-version":    []byte("2"),
		"content":           []byte("data"),
		"schema":            schema,
		"schema-id":         []byte(strconv.Itoa(w.schema.ID)),
		"partition-spec":    []byte("[]"),
		"partition-spec-id": []byte("0"),
	}
	guard := w.newEntry(statusDeleted, dataFile{Path: purgeGuard, Format: "PARQUET"})
	data, err := encodeAvro(manifestSchema, header, append([]entry{guard}, entries...))
	if err != nil {
		return manifestFile{}, err
	}
	file := manifestFile{
		Path:         w.add("m"+strconv.Itoa(len(w.files)), data),
		Length:       int64(len(data)),
		Sequence:     w.snapshot.Sequence,
		MinSequence:  w.snapshot.Sequence,
		SnapshotID:   w.snapshot.ID,
		DeletedFiles: 1,
	}
	for _, e := range entries {
		file.MinSequence = min(file.MinSequence, e.Sequence)
		if e.Status == statusAdded {
			file.AddedFiles++
			file.AddedRows += e.File.Rows
		} else {
			file.ExistingFiles++
			file.ExistingRows += e.File.Rows
		}
	}
	return file, nil
}

// finish adds the manifest list, completes the snapshot, and stores all files.
func (w *snapshotWriter) finish(ctx context.Context, manifests []manifest) error {
	var records []manifestFile
	var firsts []string
	var rows, files int64
	for _, m := range manifests {
		records = append(records, m.manifestFile)
		firsts = append(firsts, m.first)
		rows += m.AddedRows + m.ExistingRows
		files += int64(m.AddedFiles + m.ExistingFiles)
	}
	ranges, err := json.Marshal(firsts)
	if err != nil {
		return err
	}
	header := map[string][]byte{"format-version": []byte("2"), rangesKey: ranges}
	data, err := encodeAvro(listSchema, header, records)
	if err != nil {
		return err
	}
	w.snapshot.ManifestList = w.add(listKind, data)
	w.snapshot.SchemaID = w.schema.ID
	w.snapshot.Summary = map[string]string{
		"operation":              "overwrite",
		"total-records":          strconv.FormatInt(rows, 10),
		"total-data-files":       strconv.FormatInt(files, 10),
		"total-delete-files":     "0",
		"total-position-deletes": "0",
		"total-equality-deletes": "0",
		versionKey:               strconv.Itoa(w.version),
	}
	return fanout.Each(slices.Collect(maps.Keys(w.files)), func(_ int, name string) error {
		return w.store.Put(ctx, name, w.files[name])
	})
}

// listKind ends the name of a manifest list.
const listKind = "list"

// add names a file and returns its absolute path. The sweep goes by the
// sequence number in the name.
func (w *snapshotWriter) add(kind string, data []byte) string {
	name := fmt.Sprintf("%s/%d-%x-%s.avro", manifestsDir, w.snapshot.Sequence, w.snapshot.ID, kind)
	w.files[name] = data
	return absolute(w.store, name)
}
