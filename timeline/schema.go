package timeline

import (
	"encoding/json"
	"sync"

	"github.com/twmb/avro"
)

// This file spells Hudi's Avro records. Java resolves them by name against its
// own, so names must match and fields that Weir never fills may be left out.

type object = map[string]any

// A shape is a type with the default that a field of it has.
type shape struct{ avro, fallback any }

type field struct {
	name string
	shape
}

var (
	text    = shape{object{"type": "string", "avro.java.string": "String"}, ""}
	long    = shape{"long", 0}
	integer = shape{"int", 0}
	boolean = shape{"boolean", false}
	version = field{"version", shape{[]any{"int", "null"}, 1}}
	extra   = field{"extraMetadata", optional(mapOf(text))}
)

func optional(s shape) shape { return shape{[]any{"null", s.avro}, nil} }
func listOf(s shape) shape   { return shape{object{"type": "array", "items": s.avro}, []any{}} }
func mapOf(s shape) shape {
	return shape{object{"type": "map", "values": s.avro, "avro.java.string": "String"}, object{}}
}

func record(name string, fields ...field) shape {
	list := make([]any, len(fields))
	for i, f := range fields {
		list[i] = object{"name": f.name, "type": f.avro, "default": f.fallback}
	}
	return shape{avro: object{"type": "record", "name": name, "namespace": "org.apache.hudi.avro.model", "fields": list}}
}

func optionals(s shape, names ...string) []field {
	fields := make([]field, len(names))
	for i, name := range names {
		fields[i] = field{name, optional(s)}
	}
	return fields
}

var (
	writeStatShape = record("HoodieWriteStat", append(
		optionals(text, "fileId", "path", "prevCommit", "partitionPath", "prevBaseFile"),
		optionals(long, "numWrites", "numDeletes", "numUpdateWrites", "numInserts", "totalWriteBytes", "totalWriteErrors",
			"fileSizeInBytes", "totalLogRecords", "totalUpdatedRecordsCompacted", "totalLogBlocks", "totalCorruptLogBlock",
			"totalRollbackBlocks", "totalLogFilesCompacted", "totalLogReadTimeMs", "totalLogSizeCompacted", "numUpdates")...)...)
	commitFields = []field{
		{"partitionToWriteStats", optional(mapOf(listOf(writeStatShape)))},
		{"compacted", optional(boolean)}, extra, version, {"operationType", optional(text)},
	}
	commitShape  = record("HoodieCommitMetadata", commitFields...)
	replaceShape = record("HoodieReplaceCommitMetadata",
		append(commitFields, field{"partitionToReplaceFileIds", optional(mapOf(listOf(text)))})...)

	sliceShape = record("HoodieSliceInfo", append(optionals(text, "dataFilePath", "fileId", "partitionPath", "bootstrapFilePath"),
		field{"deltaFilePaths", optional(listOf(text))}, version)...)
	clusteringShape = record("HoodieClusteringPlan",
		field{"inputGroups", optional(listOf(record("HoodieClusteringGroup",
			field{"slices", optional(listOf(sliceShape))}, field{"metrics", optional(mapOf(shape{"double", 0}))},
			field{"numOutputFileGroups", version.shape}, version)))},
		field{"strategy", optional(record("HoodieClusteringStrategy",
			field{"strategyClassName", optional(text)}, field{"strategyParams", optional(mapOf(text))}, version))},
		extra, version, field{"preserveHoodieMetadata", optional(boolean)})
	replacePlanShape = record("HoodieRequestedReplaceMetadata",
		field{"operationType", optional(text)}, field{"clusteringPlan", optional(clusteringShape)}, extra, version)

	cleanPlanShape = record("HoodieCleanerPlan",
		field{"earliestInstantToRetain", optional(record("HoodieActionInstant",
			field{"timestamp", text}, field{"action", text}, field{"state", text}))},
		field{"lastCompletedCommitTimestamp", text}, field{"policy", text},
		field{"filesToBeDeletedPerPartition", optional(mapOf(listOf(text)))}, version,
		field{"filePathsToBeDeletedPerPartition", optional(mapOf(listOf(record("HoodieCleanFileInfo",
			field{"filePath", optional(text)}, field{"isBootstrapBaseFile", optional(boolean)}))))},
		field{"partitionsToBeDeleted", optional(listOf(text))}, extra)
	cleanShape = record("HoodieCleanMetadata",
		field{"startCleanTime", text}, field{"timeTakenInMillis", long}, field{"totalFilesDeleted", integer},
		field{"earliestCommitToRetain", text}, field{"lastCompletedCommitTimestamp", text},
		field{"partitionMetadata", mapOf(record("HoodieCleanPartitionMetadata",
			field{"partitionPath", text}, field{"policy", text}, field{"deletePathPatterns", listOf(text)},
			field{"successDeleteFiles", listOf(text)}, field{"failedDeleteFiles", listOf(text)},
			field{"isPartitionDeleted", optional(boolean)}))},
		version, extra)

	instantShape      = record("HoodieInstantInfo", field{"commitTime", text}, field{"action", text})
	rollbackPlanShape = record("HoodieRollbackPlan", field{"instantToRollback", optional(instantShape)},
		field{"RollbackRequests", optional(listOf(record("HoodieRollbackRequest",
			field{"partitionPath", text}, field{"fileId", optional(text)}, field{"latestBaseInstant", optional(text)},
			field{"filesToBeDeleted", listOf(text)}, field{"logBlocksToBeDeleted", optional(mapOf(long))})))},
		version)
	rollbackShape = record("HoodieRollbackMetadata",
		field{"startRollbackTime", text}, field{"timeTakenInMillis", long}, field{"totalFilesDeleted", integer},
		field{"commitsRollback", listOf(text)},
		field{"partitionMetadata", mapOf(record("HoodieRollbackPartitionMetadata",
			field{"partitionPath", text}, field{"successDeleteFiles", listOf(text)}, field{"failedDeleteFiles", listOf(text)},
			field{"rollbackLogFiles", optional(mapOf(long))}, field{"logFilesFromFailedCommit", optional(mapOf(long))}))},
		version, field{"instantsRollback", listOf(instantShape)})

	savepointShape = record("HoodieSavepointMetadata",
		field{"savepointedBy", text}, field{"savepointedAt", long}, field{"comments", text},
		field{"partitionMetadata", mapOf(record("HoodieSavepointPartitionMetadata",
			field{"partitionPath", text}, field{"savepointDataFile", listOf(text)}))},
		version)
	restorePlanShape = record("HoodieRestorePlan",
		field{"instantsToRollback", listOf(instantShape)}, version, field{"savepointToRestoreTimestamp", optional(text)})
	restoreShape = record("HoodieRestoreMetadata",
		field{"startRestoreTime", text}, field{"timeTakenInMillis", long}, field{"instantsToRollback", listOf(text)},
		field{"hoodieRestoreMetadata", mapOf(listOf(optional(rollbackShape)))}, version,
		field{"restoreInstantInfo", listOf(instantShape)})

	archivedShape = record("HoodieArchivedMetaEntry", append(optionals(text, "commitTime", "actionType", "actionState", "stateTransitionTime"),
		field{"hoodieCommitMetadata", optional(commitShape)}, field{"hoodieReplaceCommitMetadata", optional(replaceShape)},
		field{"hoodieRequestedReplaceMetadata", optional(replacePlanShape)}, field{"hoodieCleanMetadata", optional(cleanShape)},
		field{"hoodieCleanerPlan", optional(cleanPlanShape)}, field{"hoodieRollbackMetadata", optional(rollbackShape)}, version)...)
)

// spellings holds the JSON of each record by name, and parsed the schemas by
// their JSON: Weir's own, and those of the few Hudi releases that it meets.
var spellings, parsed sync.Map

func (s shape) schema() (*avro.Schema, error) {
	name := s.avro.(object)["name"]
	spelling, ok := spellings.Load(name)
	if !ok {
		data, err := json.Marshal(defineOnce(s.avro, map[any]bool{}))
		if err != nil {
			return nil, err
		}
		spelling, _ = spellings.LoadOrStore(name, string(data))
	}
	return parseSchema(spelling.(string))
}

func parseSchema(spelling string) (*avro.Schema, error) {
	if schema, ok := parsed.Load(spelling); ok {
		return schema.(*avro.Schema), nil
	}
	schema, err := avro.Parse(spelling)
	if err == nil {
		parsed.Store(spelling, schema)
	}
	return schema, err
}

// defineOnce replaces every later definition of a record by its name, as Avro demands.
func defineOnce(node any, defined map[any]bool) any {
	switch node := node.(type) {
	case []any:
		list := make([]any, len(node))
		for i, item := range node {
			list[i] = defineOnce(item, defined)
		}
		return list
	case object:
		if node["fields"] != nil {
			if defined[node["name"]] {
				return node["name"]
			}
			defined[node["name"]] = true
		}
		out := object{}
		for key, value := range node {
			out[key] = defineOnce(value, defined)
		}
		return out
	}
	return node
}
