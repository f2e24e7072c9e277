package rest

import (
	"slices"

	"github.com/weirlake/weir/internal/mirror"
)

// object is a JSON object.
type object = map[string]any

// commitRequest takes the catalog's metadata to the mirror's, unless a rival changes it first.
func commitRequest(old, next *mirror.Metadata) object {
	updates, schemaID := schemaUpdates(old, next)
	snapshot := next.Snapshots[0]
	snapshot.SchemaID = schemaID
	var oldSnapshots []int64
	for _, s := range old.Snapshots {
		oldSnapshots = append(oldSnapshots, s.ID)
	}
	updates = append(updates,
		object{"action": "set-properties", "updates": next.Properties},
		object{"action": "add-snapshot", "snapshot": snapshot},
		object{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": snapshot.ID},
	)
	// The older snapshots name files that the cleaner will delete. Some servers
	// take only one in an update.
	for _, id := range oldSnapshots {
		updates = append(updates, object{"action": "remove-snapshots", "snapshot-ids": []int64{id}})
	}
	return object{
		"requirements": []object{
			{"type": "assert-table-uuid", "uuid": old.UUID},
			{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": old.CurrentSnapshotID},
			{"type": "assert-current-schema-id", "current-schema-id": old.CurrentSchemaID},
		},
		"updates": updates,
	}
}

// schemaUpdates makes the mirror's schema the current one, and returns the number
// that the catalog has or will have for it.
func schemaUpdates(old, next *mirror.Metadata) ([]object, int) {
	schema := next.Schemas[0]
	if i := slices.IndexFunc(old.Schemas, schema.SameFields); i >= 0 {
		id := old.Schemas[i].ID
		return []object{{"action": "set-current-schema", "schema-id": id}}, id
	}
	schema.ID = 0
	for _, known := range old.Schemas {
		schema.ID = max(schema.ID, known.ID+1)
	}
	const lastAdded = -1
	return []object{
		{"action": "add-schema", "schema": schema, "last-column-id": max(old.LastColumnID, next.LastColumnID)},
		{"action": "set-current-schema", "schema-id": lastAdded},
	}, schema.ID
}
