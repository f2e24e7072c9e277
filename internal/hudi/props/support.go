package props

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// SchemaHistoryDir has files only under Hudi's schema-on-read.
const SchemaHistoryDir = Dir + "/.schema"

func checkVersion(version int) error {
	if version == 6 || version == 8 || version == 9 {
		return nil
	}
	return fmt.Errorf("%w: table version %d; Weir knows versions 6, 8 and 9", ErrUnsupported, version)
}

// A requirement is a key that must be absent, empty or hold one value.
type requirement struct{ key, value, feature string }

var forReading = []requirement{
	{"hoodie.table.base.file.format", "PARQUET", "base files other than Parquet"},
	{"hoodie.table.multiple.base.file.formats.enable", "false", "mixed base file formats"},
	{formatKey, "native", "a table format other than Hudi's own"},
	{dropColumnsKey, "false", "partition columns left out of the files"},
	{"hoodie.bootstrap.base.path", "", "a bootstrapped table"},
	{"hoodie.table.storage.layout", "default", "a sorted storage layout"},
}

var forMetaColumns = []requirement{
	{"hoodie.populate.meta.fields", "true", "a table without meta columns"},
	{"hoodie.meta.fields.mode", "ALL", "a table without all meta columns"},
}

var forMerging = []requirement{
	{"hoodie.table.partial.update.mode", "NONE", "Hudi's partial update modes"},
}

var forWriting = []requirement{
	{"hoodie.table.cdc.enabled", "false", "change data capture"},
	{"hoodie.partition.metafile.use.base.format", "false", "partition metadata in Parquet"},
}

func (p *Properties) require(all []requirement) error {
	for _, r := range all {
		if value := p.trimmed(r.key); value != "" && !strings.EqualFold(value, r.value) {
			return fmt.Errorf("%w: %s (%s=%s)", ErrUnsupported, r.feature, r.key, value)
		}
	}
	return nil
}

// Readable returns an error that names the setting, if any, under which the
// latest slices, merged by Hudi's two standard rules, are not the table's rows.
func (p *Properties) Readable() error {
	if p.MergeOnRead() {
		return cmp.Or(p.require(forReading), p.RequireMetaColumns(), p.requireStandardMerge())
	}
	return cmp.Or(p.require(copyOnWriteOnly), p.require(forReading))
}

// RequireMetaColumns returns an error that names the setting, if any, under
// which rows lack their record key or commit time.
func (p *Properties) RequireMetaColumns() error { return p.require(forMetaColumns) }

// Writable returns an error that names the setting, if any, under which Weir
// would write the table wrongly.
func (p *Properties) Writable() error {
	err := cmp.Or(p.Readable(), p.RequireMetaColumns(), p.require(forWriting), p.requireStandardMerge(), p.CheckType())
	if err != nil {
		return err
	}
	if strings.EqualFold(p.SparkIndex(), "BUCKET") {
		return fmt.Errorf("%w: a bucket index (%s=%s)", ErrUnsupported, indexKey, p.SparkIndex())
	}
	if _, known := generatorClasses[p.KeyGenerator]; !known {
		return fmt.Errorf("%w: the key generator %s", ErrUnsupported, p.KeyGenerator)
	}
	return p.checkIndexes()
}

func (p *Properties) requireStandardMerge() error {
	if mode := p.mergeMode(); mode != eventTime && mode != commitTime {
		return fmt.Errorf("%w: custom merging (%s)", ErrUnsupported, mode.name)
	}
	for key, value := range p.raw {
		if strings.HasPrefix(key, "hoodie.record.merge.property.") && value != "" {
			return fmt.Errorf("%w: custom merging (%s=%s)", ErrUnsupported, key, value)
		}
	}
	if p.Version >= 9 && p.lacksOrdering() {
		return fmt.Errorf("%w: it merges by event time, but %s is not set: restore that line, or set %s=%s",
			ErrUnsupported, orderingKey, mergeModeKey, commitTime.name)
	}
	return p.require(forMerging)
}

// TimelineDir is the directory of the active timeline.
func (p *Properties) TimelineDir() string {
	if p.Version == 6 {
		return Dir
	}
	return within(Dir, cmp.Or(p.Get(timelineKey), "timeline"))
}

// ArchiveDir is the directory of the archived timeline.
func (p *Properties) ArchiveDir() string {
	if p.Version == 6 {
		return within(Dir, cmp.Or(p.Get(archiveKey), "archived"))
	}
	return within(p.TimelineDir(), cmp.Or(p.Get(historyKey), "history"))
}

// within joins so that a stored name cannot lead out of dir.
func within(dir, name string) string { return dir + path.Clean("/"+name) }
