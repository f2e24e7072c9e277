// Package encode builds, edits and assembles Parquet files, and knows nothing
// of Hudi. It is a stage of package table, not a supported API.
//
// A row group is rewritten by applying a sorted list of edits to each column
// chunk. Pages without a real change keep their compressed bytes; the others
// are decompressed, spliced and compressed. Every page starts at a row, and a
// chunk either has a dictionary for all its pages or has none.
package encode
