package spill

import "encoding/binary"

// Record is an entry of four numbers.
type Record [4]int32

const recordBytes = 16

// AddRecord adds a record to a bucket.
func (s *Staging) AddRecord(bucket int, r Record) {
	buf := s.Add(bucket, recordBytes)
	for i, n := range r {
		binary.LittleEndian.PutUint32(buf[4*i:], uint32(n))
	}
}

// EachRecord visits one bucket of a spool that holds only records.
func (s *Spool) EachRecord(bucket int, visit func(Record)) error {
	return s.Each(bucket, bucket+1, func(entries []byte) {
		for ; len(entries) >= recordBytes; entries = entries[recordBytes:] {
			var r Record
			for i := range r {
				r[i] = int32(binary.LittleEndian.Uint32(entries[4*i:]))
			}
			visit(r)
		}
	})
}
