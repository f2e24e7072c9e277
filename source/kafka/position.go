package kafka

import (
	"bytes"
	"fmt"
	"strings"
)

// PositionColumn orders the rows of a table that Debezium feeds. It holds a
// change's place in the database's log, as text that sorts.
const PositionColumn = "_source_position"

// positionFields are the members of an event's source that order the changes
// to one row, the most significant first.
var positionFields = map[string][]string{
	`"postgresql"`: {"lsn"},
	`"mysql"`:      {"file", "pos", "row"},
	`"mariadb"`:    {"file", "pos", "row"},
	`"sqlserver"`:  {"commit_lsn", "change_lsn", "event_serial_no"},
	`"db2"`:        {"commit_lsn", "change_lsn"},
	`"oracle"`:     {"scn"},
}

const zeros = "00000000000000000000" // as wide as a uint64

// appendPosition appends nothing if the source has no position, as in an incremental snapshot.
func appendPosition(dst []byte, source object) ([]byte, error) {
	fields := positionFields[source.get("connector")]
	if fields == nil {
		return nil, fmt.Errorf("source.connector is %.40s, and Weir knows the log positions of postgresql, mysql, mariadb, sqlserver, db2 and oracle",
			source.get("connector"))
	}
	if source.get("snapshot") == `"incremental"` {
		return dst, nil
	}
	for i, name := range fields {
		text := strings.Trim(source.get(name), `"`)
		digits := "0123456789"
		switch {
		case text == null || text == "":
			if text = ""; i == 0 {
				return dst, nil
			}
		case name == "file":
			text = text[strings.LastIndexByte(text, '.')+1:] // a binlog's number outgrows its six digits
		case strings.HasSuffix(name, "_lsn"):
			digits = "0123456789abcdefABCDEF:" // of a fixed width already
		}
		if strings.Trim(text, digits) != "" {
			return nil, fmt.Errorf("source.%s is not a log position", name)
		}
		if i > 0 {
			dst = append(dst, '.')
		}
		dst = append(append(dst, zeros[min(len(text), len(zeros)):]...), text...)
	}
	return dst, nil
}

// logMarks place the events whose own position would not order them. They are
// part of a partition's cursor.
type logMarks struct {
	// High is the greatest position so far. An event without one takes it.
	High string `json:"high,omitempty"`
	// Floor is the position of the last such event or snapshot read, and the least
	// that later events take. A transaction that was open at the time has lower
	// positions, and must still win.
	Floor string `json:"floor,omitempty"`
}

// marks are logMarks that change without allocating.
type marks struct{ high, floor []byte }

func (m *marks) load(from logMarks) {
	m.high, m.floor = append(m.high[:0], from.High...), append(m.floor[:0], from.Floor...)
}

func (m *marks) save() logMarks { return logMarks{string(m.high), string(m.floor)} }

// place turns an event's own position, which may be empty, into its row's.
func (m *marks) place(position []byte) []byte {
	switch {
	case len(position) == 0:
		return append(position, m.high...)
	case bytes.Compare(position, m.floor) < 0:
		return append(position[:0], m.floor...)
	}
	return position
}

func (m *marks) pass(position []byte, isFloor bool) {
	if bytes.Compare(position, m.high) > 0 {
		m.high = append(m.high[:0], position...)
	}
	if isFloor {
		m.floor = append(m.floor[:0], position...)
	}
}
