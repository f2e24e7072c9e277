// Package table upserts Arrow batches into Apache Hudi tables.
//
// A table is named by a URL: a plain path, file://, mem://name, or s3:// and
// gs:// once package store/s3 or store/gcs is imported.
//
// Each write is one atomic commit. A nil error means that it is durable and
// wholly visible. Any other result leaves the table as it was, except
// [ErrCommitUnknown]. Cancelling the context calls a write off until its
// commit is decided.
//
// Writes read their input to the end and retain the batches that they need;
// the caller still releases the reader.
package table
