package timeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/weirlake/weir/internal/hudi/logfile"
)

// The archive of table version 6 is a series of Hudi log files. Weir writes one
// for each archival, with one block of HoodieArchivedMetaEntry records.
const (
	logPrefix      = ".commits_.archive."
	contentVersion = 1
)

// archivedEntry is one state of an instant.
type archivedEntry struct {
	Time        string        `json:"commitTime"`
	Action      Action        `json:"actionType"`
	State       string        `json:"actionState"`
	Reached     string        `json:"stateTransitionTime"`
	Commit      *CommitBody   `json:"hoodieCommitMetadata"`
	Replace     *CommitBody   `json:"hoodieReplaceCommitMetadata"`
	ReplacePlan *ReplacePlan  `json:"hoodieRequestedReplaceMetadata"`
	Clean       *CleanBody    `json:"hoodieCleanMetadata"`
	CleanPlan   *CleanPlan    `json:"hoodieCleanerPlan"`
	Rollback    *RollbackBody `json:"hoodieRollbackMetadata"`
}

func logName(number int) string { return fmt.Sprintf("%s%d_1-0-1", logPrefix, number) }

func (j *Journal) prepareLogFile(ctx context.Context, t *Timeline, rows []archivedInstant) (func(*Decision), error) {
	schema, err := recordSchema("HoodieArchivedMetaEntry")
	if err != nil {
		return nil, err
	}
	var records [][]byte
	for _, row := range rows {
		for state := Requested; state <= Completed; state++ {
			record, err := row.encodeEntry(schema, state)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", row.fileName(), err)
			}
			records = append(records, record)
		}
	}
	header := logfile.Header{logfile.Schema: schema.String()}
	file := logfile.AppendBlock(nil, logfile.AvroBlock, header, logfile.AvroContent(contentVersion, records))
	number, err := j.nextLogNumber(ctx, t)
	return func(d *Decision) {
		d.ArchiveLog = number
		d.Create(t.archivePath(logName(number)), file)
	}, err
}

// nextLogNumber lists the archive, which grows for ever, only if another engine has added to it.
func (j *Journal) nextLogNumber(ctx context.Context, t *Timeline) (int, error) {
	last := t.last.ArchiveLog
	if _, err := j.store.Get(ctx, t.archivePath(logName(last+1))); last > 0 && errors.Is(err, fs.ErrNotExist) {
		return last + 1, nil
	}
	entries, err := j.store.List(ctx, t.props.ArchiveDir())
	for _, entry := range entries {
		digits, _, _ := strings.Cut(strings.TrimPrefix(entry.Name, logPrefix), "_")
		if n, err := strconv.Atoi(digits); err == nil {
			last = max(last, n)
		}
	}
	return last + 1, err
}

func (row archivedInstant) encodeEntry(schema *avro.Schema, state State) ([]byte, error) {
	entry := archivedEntry{Time: row.Time, Action: row.Action, State: state.String(), Reached: row.Time}
	var err error
	switch {
	case state == Completed && row.Action == Commit:
		entry.Commit, err = decodeNew[CommitBody](row.body)
	case state == Completed && row.Action == Replace:
		entry.Replace, err = decodeNew[CommitBody](row.body)
	case state == Completed && row.Action == Clean:
		entry.Clean, err = decodeNew[CleanBody](row.body)
	case state == Completed && row.Action == Rollback:
		entry.Rollback, err = decodeNew[RollbackBody](row.body)
	case state == Requested && row.Action == Replace:
		entry.ReplacePlan, err = decodeNew[ReplacePlan](row.plan)
	case row.Action == Clean:
		entry.CleanPlan, err = decodeNew[CleanPlan](row.plan)
	}
	var generic any
	if err = errors.Join(err, convert(entry, &generic)); err != nil {
		return nil, err
	}
	return schema.Encode(generic)
}
