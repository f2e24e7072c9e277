package timeline

import (
	"path"
	"strings"
)

// Body is the content of a timeline file. The JSON names of its fields are also
// their Avro names.
type Body interface {
	// recordName names the body's record in records.avsc.
	recordName() string
}

// Operations that the timeline tells apart.
const (
	OpCluster        = "CLUSTER"
	OpCompact        = "COMPACT"
	OpOverwrite      = "INSERT_OVERWRITE"
	OpOverwriteTable = "INSERT_OVERWRITE_TABLE"
	OpDropPartition  = "DELETE_PARTITION"
)

// Keys of a commit's extra metadata.
const (
	SchemaKey = "schema"
	// completionKey marks a commit as Weir's, and orders commits in table
	// version 6, whose file names have no completion time.
	completionKey = "weir.completion"
)

// CommitBody is a completed commit or, if Replaced is not nil, replacecommit.
type CommitBody struct {
	Written   map[string][]WriteStat `json:"partitionToWriteStats,omitzero"`
	Compacted bool                   `json:"compacted"`
	Extra     map[string]string      `json:"extraMetadata,omitzero"`
	Operation string                 `json:"operationType"`
	Replaced  map[string][]string    `json:"partitionToReplaceFileIds,omitzero"`
}

// ByWeir reports whether Weir made the commit.
func (b *CommitBody) ByWeir() bool { return b.Extra[completionKey] != "" }

// WriteStat describes one base file or log of a commit.
type WriteStat struct {
	FileID    string `json:"fileId"`
	Path      string `json:"path"`
	Partition string `json:"partitionPath"`
	// PrevCommit is the text "null" for a new file group.
	PrevCommit   string `json:"prevCommit"`
	PrevBaseFile string `json:"prevBaseFile,omitzero"`
	Rows         int64  `json:"numWrites"`
	Inserted     int64  `json:"numInserts"`
	Updated      int64  `json:"numUpdateWrites"`
	Deleted      int64  `json:"numDeletes"`
	BytesWritten int64  `json:"totalWriteBytes"`
	Size         int64  `json:"fileSizeInBytes"`

	// These are set for a log. LogFiles holds its bare name.
	BaseFile   *string  `json:"baseFile,omitzero"`
	LogFiles   []string `json:"logFiles,omitzero"`
	LogVersion int      `json:"logVersion,omitzero"`
	LogOffset  *int64   `json:"logOffset,omitzero"`

	// Always zero, but Java reads them into numbers that cannot be null.
	Errors            int64 `json:"totalWriteErrors"`
	LogRecords        int64 `json:"totalLogRecords"`
	RecordsCompacted  int64 `json:"totalUpdatedRecordsCompacted"`
	LogBlocks         int64 `json:"totalLogBlocks"`
	CorruptLogBlocks  int64 `json:"totalCorruptLogBlock"`
	RollbackBlocks    int64 `json:"totalRollbackBlocks"`
	LogFilesCompacted int64 `json:"totalLogFilesCompacted"`
	LogReadMillis     int64 `json:"totalLogReadTimeMs"`
	LogSizeCompacted  int64 `json:"totalLogSizeCompacted"`
	LogUpdates        int64 `json:"numUpdates"`
}

// IsLog reports whether the file is a log. Only those have a name that starts with a dot.
func (s WriteStat) IsLog() bool { return s.Path != "" && strings.HasPrefix(path.Base(s.Path), ".") }

// CompactionPlan is a requested compaction.
type CompactionPlan struct {
	Operations []CompactionOperation `json:"operations"`
	Extra      map[string]string     `json:"extraMetadata"`
	Version    int                   `json:"version"`
	// Unfinished are the partitions that keep logs. Spark's next plan would not look at them otherwise.
	Unfinished []string `json:"missingSchedulePartitions"`
}

// CompactionOperation is a slice in a compaction plan. Its files have bare names.
type CompactionOperation struct {
	Partition   string   `json:"partitionPath"`
	FileID      string   `json:"fileId"`
	BaseInstant string   `json:"baseInstantTime"`
	BaseFile    string   `json:"dataFilePath,omitzero"`
	Logs        []string `json:"deltaFilePaths"`
	// Metrics must hold TOTAL_LOG_FILES_SIZE, or Spark cannot run the plan.
	Metrics map[string]float64 `json:"metrics"`
}

// ReplacePlan is a requested replacecommit or clustering.
type ReplacePlan struct {
	Operation  string            `json:"operationType,omitzero"`
	Clustering *ClusteringPlan   `json:"clusteringPlan,omitzero"`
	Extra      map[string]string `json:"extraMetadata,omitzero"`
}

// ClusteringPlan names the file groups that a clustering rewrites.
type ClusteringPlan struct {
	Groups   []ClusteringGroup `json:"inputGroups"`
	Strategy struct {
		Class  string            `json:"strategyClassName"`
		Params map[string]string `json:"strategyParams"`
	} `json:"strategy"`
	Extra        map[string]string `json:"extraMetadata"`
	KeepMetadata bool              `json:"preserveHoodieMetadata"`
}

// ClusteringGroup is a set of files that are rewritten together.
type ClusteringGroup struct {
	Slices  []PlannedSlice     `json:"slices"`
	Metrics map[string]float64 `json:"metrics"`
	Outputs int                `json:"numOutputFileGroups"`
}

// PlannedSlice is a file in a clustering plan.
type PlannedSlice struct {
	Path      string   `json:"dataFilePath"`
	FileID    string   `json:"fileId"`
	Partition string   `json:"partitionPath"`
	Logs      []string `json:"deltaFilePaths"`
	Bootstrap string   `json:"bootstrapFilePath"`
}

// CleanPlan is a requested clean.
type CleanPlan struct {
	Retain     *RetainedInstant       `json:"earliestInstantToRetain"`
	LastCommit string                 `json:"lastCompletedCommitTimestamp"`
	Policy     string                 `json:"policy"`
	Obsolete   map[string][]string    `json:"filesToBeDeletedPerPartition"`
	Version    int                    `json:"version"`
	Files      map[string][]CleanFile `json:"filePathsToBeDeletedPerPartition"`
	Partitions []string               `json:"partitionsToBeDeleted"`
	Extra      map[string]string      `json:"extraMetadata"`
}

// RetainedInstant is the earliest commit whose files a clean keeps.
type RetainedInstant struct {
	Time   string `json:"timestamp"`
	Action Action `json:"action"`
	State  string `json:"state"`
}

// CleanFile is a file that a clean deletes, by its absolute path.
type CleanFile struct {
	Path      string `json:"filePath"`
	Bootstrap bool   `json:"isBootstrapBaseFile"`
}

// CleanBody is a completed clean.
type CleanBody struct {
	Time       string                    `json:"startCleanTime"`
	Deleted    int                       `json:"totalFilesDeleted"`
	Retain     string                    `json:"earliestCommitToRetain"`
	LastCommit string                    `json:"lastCompletedCommitTimestamp"`
	Partitions map[string]CleanPartition `json:"partitionMetadata,omitzero"`
	Version    int                       `json:"version"`
	Extra      map[string]string         `json:"extraMetadata"`
}

// CleanPartition names the files that a clean deleted from one partition.
type CleanPartition struct {
	Partition string   `json:"partitionPath"`
	Policy    string   `json:"policy"`
	Planned   []string `json:"deletePathPatterns,omitzero"`
	Deleted   []string `json:"successDeleteFiles,omitzero"`
	Removed   bool     `json:"isPartitionDeleted"`
}

// InstantInfo refers to an instant.
type InstantInfo struct {
	Time   string `json:"commitTime"`
	Action Action `json:"action"`
}

// RollbackPlan is a requested rollback.
type RollbackPlan struct {
	Target   InstantInfo       `json:"instantToRollback"`
	Requests []RollbackRequest `json:"RollbackRequests"`
}

// RollbackRequest names files to delete, by their absolute paths.
type RollbackRequest struct {
	Partition   string           `json:"partitionPath"`
	FileID      string           `json:"fileId"`
	BaseInstant string           `json:"latestBaseInstant"`
	Files       []string         `json:"filesToBeDeleted,omitzero"`
	LogBlocks   map[string]int64 `json:"logBlocksToBeDeleted"`
}

// RollbackBody is a completed rollback.
type RollbackBody struct {
	Time       string                       `json:"startRollbackTime"`
	Deleted    int                          `json:"totalFilesDeleted"`
	Times      []string                     `json:"commitsRollback,omitzero"`
	Partitions map[string]RollbackPartition `json:"partitionMetadata,omitzero"`
	Targets    []InstantInfo                `json:"instantsRollback,omitzero"`
}

// RollbackPartition names the files that a rollback deleted from one partition.
type RollbackPartition struct {
	Partition  string           `json:"partitionPath"`
	Deleted    []string         `json:"successDeleteFiles,omitzero"`
	Logs       map[string]int64 `json:"rollbackLogFiles"`
	FailedLogs map[string]int64 `json:"logFilesFromFailedCommit"`
}

// SavepointBody is a completed savepoint.
type SavepointBody struct {
	By         string                        `json:"savepointedBy"`
	AtMillis   int64                         `json:"savepointedAt"`
	Comment    string                        `json:"comments"`
	Partitions map[string]SavepointPartition `json:"partitionMetadata,omitzero"`
}

// SavepointPartition names the files that a savepoint keeps in one partition.
type SavepointPartition struct {
	Partition string   `json:"partitionPath"`
	Files     []string `json:"savepointDataFile,omitzero"`
}

// RestorePlan is a requested restore.
type RestorePlan struct {
	Targets   []InstantInfo `json:"instantsToRollback,omitzero"`
	Version   int           `json:"version"`
	Savepoint string        `json:"savepointToRestoreTimestamp"`
}

// RestoreBody is a completed restore.
type RestoreBody struct {
	Time      string                     `json:"startRestoreTime"`
	Times     []string                   `json:"instantsToRollback,omitzero"`
	Rollbacks map[string][]*RollbackBody `json:"hoodieRestoreMetadata,omitzero"`
	Targets   []InstantInfo              `json:"restoreInstantInfo,omitzero"`
}

func (b *CommitBody) recordName() string {
	if b.Replaced != nil {
		return "HoodieReplaceCommitMetadata"
	}
	return "HoodieCommitMetadata"
}

func (*ReplacePlan) recordName() string    { return "HoodieRequestedReplaceMetadata" }
func (*CompactionPlan) recordName() string { return "HoodieCompactionPlan" }
func (*CleanPlan) recordName() string      { return "HoodieCleanerPlan" }
func (*CleanBody) recordName() string      { return "HoodieCleanMetadata" }
func (*RollbackPlan) recordName() string   { return "HoodieRollbackPlan" }
func (*RollbackBody) recordName() string   { return "HoodieRollbackMetadata" }
func (*SavepointBody) recordName() string  { return "HoodieSavepointMetadata" }
func (*RestorePlan) recordName() string    { return "HoodieRestorePlan" }
func (*RestoreBody) recordName() string    { return "HoodieRestoreMetadata" }
