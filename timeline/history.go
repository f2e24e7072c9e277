package timeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/weirlake/weir/internal/fanout"
)

// The archive of table versions 8 and 9 (Hudi's LSMTimeline) is a directory:
//
//	<first>_<last>_<level>.parquet   one row an instant
//	manifest_<n>                     the live files
//	_version_                        the current n
const (
	manifestPrefix = "manifest_"
	versionFile    = "_version_"
	keptManifests  = 3
	// filesPerLevel files merge into one of the next level, unless they are
	// over maxMergedBytes, which bounds the memory and time of a merge.
	filesPerLevel  = 10
	maxMergedBytes = 1 << 20
	rowsPerGroup   = 1000
)

// ErrBadArchive marks a file of the archive that exists and cannot be understood.
var ErrBadArchive = errors.New("the archive is damaged")

func badArchive(where string, cause any) error {
	return fmt.Errorf("%w: %s: %v", ErrBadArchive, where, cause)
}

type historyRow struct {
	Time       string `parquet:"instantTime,optional"`
	Completion string `parquet:"completionTime,optional"`
	Action     string `parquet:"action,optional"`
	Body       []byte `parquet:"metadata,optional"`
	Plan       []byte `parquet:"plan,optional"`
	Version    int32  `parquet:"version"`
}

type manifest struct {
	Files []historyFile `json:"files"`
}

type historyFile struct {
	Name string `json:"fileName"`
	Size int64  `json:"fileLen"`
}

func (f historyFile) parts() (first, last string, level int) {
	first, rest, _ := strings.Cut(strings.TrimSuffix(f.Name, ".parquet"), "_")
	last, rest, _ = strings.Cut(rest, "_")
	// A name without a level is left at the bottom.
	level, _ = strconv.Atoi(rest)
	return first, last, level
}

func (t *Timeline) archivePath(name string) string { return t.props.ArchiveDir() + "/" + name }

func manifestName(number int) string { return manifestPrefix + strconv.Itoa(number) }

// listHistory returns the numbers of the manifests, in order, and the Parquet files.
func (j *Journal) listHistory(ctx context.Context, t *Timeline) (manifests []int, files []historyFile, err error) {
	entries, err := j.store.List(ctx, t.props.ArchiveDir())
	for _, entry := range entries {
		suffix, isManifest := strings.CutPrefix(entry.Name, manifestPrefix)
		if n, err := strconv.Atoi(suffix); isManifest && err == nil {
			manifests = append(manifests, n)
		} else if strings.HasSuffix(entry.Name, ".parquet") {
			files = append(files, historyFile{entry.Name, entry.Size})
		}
	}
	slices.Sort(manifests)
	return manifests, files, err
}

func (j *Journal) readManifest(ctx context.Context, t *Timeline, number int) (m manifest, err error) {
	path := t.archivePath(manifestName(number))
	data, err := j.store.Get(ctx, path)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, badArchive(path, err)
	}
	return m, nil
}

// lastManifest goes by the listing, since a paused writer can set _version_ back.
func (j *Journal) lastManifest(ctx context.Context, t *Timeline) (m manifest, number int, err error) {
	numbers, _, err := j.listHistory(ctx, t)
	if err != nil || len(numbers) == 0 {
		return m, 0, err
	}
	number = numbers[len(numbers)-1]
	m, err = j.readManifest(ctx, t, number)
	return m, number, err
}

// prepareHistory writes the new rows, together with the files of every level
// that they fill, as one file. Nothing refers to it until the decision does.
func (j *Journal) prepareHistory(ctx context.Context, t *Timeline, rows []archivedInstant) (func(*Decision), error) {
	m, number, err := j.lastManifest(ctx, t)
	if err != nil {
		return nil, err
	}
	merged, level := m.takeFullLevels()
	first, last := rows[0].Time, rows[len(rows)-1].Time
	for _, f := range merged {
		from, to, _ := f.parts()
		first = min(first, from)
		last = max(last, to)
	}
	data, err := j.encodeHistory(ctx, t, merged, rows)
	if err != nil {
		return nil, err
	}
	file := historyFile{fmt.Sprintf("%s_%s_%d.parquet", first, last, level), int64(len(data))}
	if err := j.store.Put(ctx, t.archivePath(file.Name), data); err != nil {
		return nil, err
	}
	m.Files = append(slices.DeleteFunc(m.Files, func(f historyFile) bool { return f.Name == file.Name }), file)
	data, err = json.Marshal(m)
	return func(d *Decision) { d.Create(t.archivePath(manifestName(number+1)), data) }, err
}

// takeFullLevels removes the files that merge with one more on level 0, and
// returns them, oldest first, with the level of the result.
func (m *manifest) takeFullLevels() (merged []historyFile, level int) {
	for ; ; level++ {
		elsewhere := func(f historyFile) bool {
			_, _, fileLevel := f.parts()
			return fileLevel != level || f.Size > maxMergedBytes
		}
		peers := slices.DeleteFunc(slices.Clone(m.Files), elsewhere)
		if len(peers) < filesPerLevel-1 {
			slices.SortFunc(merged, func(a, b historyFile) int { return cmp.Compare(a.Name, b.Name) })
			return merged, level
		}
		merged = append(merged, peers...)
		m.Files = slices.DeleteFunc(m.Files, func(f historyFile) bool { return !elsewhere(f) })
	}
}

func (j *Journal) encodeHistory(
	ctx context.Context, t *Timeline, merged []historyFile, instants []archivedInstant,
) ([]byte, error) {
	var out bytes.Buffer
	w := parquet.NewGenericWriter[historyRow](&out,
		parquet.Compression(&parquet.Gzip),
		parquet.MaxRowsPerRowGroup(rowsPerGroup),
		parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain),
		parquet.SkipPageBounds("metadata"),
		parquet.SkipPageBounds("plan"))
	write := func(row historyRow) error {
		_, err := w.Write([]historyRow{row})
		return err
	}
	for _, f := range merged {
		if err := readHistory(ctx, j, t, f, write); err != nil {
			return nil, err
		}
	}
	for _, in := range instants {
		row := historyRow{
			Time: in.Time, Completion: cmp.Or(in.Completion, in.Time), Action: string(in.Action),
			Body: in.body, Plan: in.plan, Version: 1,
		}
		if err := write(row); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// readHistory visits the rows of a file. It holds only a few at a time.
func readHistory[Row any](
	ctx context.Context, j *Journal, t *Timeline, f historyFile, visit func(Row) error,
) (err error) {
	path := t.archivePath(f.Name)
	data, err := j.store.Get(ctx, path)
	if err != nil {
		return err
	}
	defer func() {
		// parquet-go panics on a file whose columns do not fit the row.
		if cause := recover(); cause != nil {
			err = badArchive(path, cause)
		}
	}()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return badArchive(path, err)
	}
	r := parquet.NewGenericReader[Row](file)
	defer func() { _ = r.Close() }() // it only reads memory
	for {
		rows := make([]Row, 16)
		n, readErr := r.Read(rows)
		for _, row := range rows[:n] {
			if err := visit(row); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return badArchive(path, readErr)
		}
	}
}

// sweepHistory points _version_ at the last manifest, and deletes what the last few do not name.
func (j *Journal) sweepHistory(ctx context.Context, t *Timeline) error {
	numbers, files, err := j.listHistory(ctx, t)
	if err != nil || len(numbers) == 0 {
		return err
	}
	current := []byte(strconv.Itoa(numbers[len(numbers)-1]))
	stored, err := j.store.Get(ctx, t.archivePath(versionFile))
	if (err == nil || errors.Is(err, fs.ErrNotExist)) && !bytes.Equal(stored, current) {
		err = j.store.Put(ctx, t.archivePath(versionFile), current)
	}
	old := max(0, len(numbers)-keptManifests)
	if err != nil || old == 0 {
		return err
	}
	kept, err := fanout.Map(numbers[old:], func(n int) (manifest, error) { return j.readManifest(ctx, t, n) })
	if err != nil {
		return err
	}
	var doomed []string
	for _, f := range files {
		named := slices.ContainsFunc(kept, func(m manifest) bool {
			return slices.ContainsFunc(m.Files, func(g historyFile) bool { return g.Name == f.Name })
		})
		// A file that reaches past the floor may be about to be named.
		if _, last, _ := f.parts(); !named && last < t.last.Floor {
			doomed = append(doomed, t.archivePath(f.Name))
		}
	}
	for _, n := range numbers[:old] {
		doomed = append(doomed, t.archivePath(manifestName(n)))
	}
	return j.store.Delete(ctx, doomed...)
}
