package logfile

import "encoding/binary"

// AvroContent returns the content of an Avro block with these encoded records.
// Hudi's releases have raised the version without changing the form.
func AvroContent(version uint32, records [][]byte) []byte {
	content := binary.BigEndian.AppendUint32(nil, version)
	content = binary.BigEndian.AppendUint32(content, uint32(len(records)))
	for _, record := range records {
		content = appendSized(content, record)
	}
	return content
}
