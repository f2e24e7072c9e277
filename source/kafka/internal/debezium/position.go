package debezium

import (
	"fmt"
	"strings"

	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/source/kafka/internal/connect"
)

// PositionColumn orders the rows of a table that Debezium feeds.
const PositionColumn = "_source_position"

// One rule orders the changes of every connector. A connector sends changes in
// the order of their commits, and after a restart it sends some of them again. So
// a position uses only those numbers of the log that never fall in that order, and
// changes with equal positions take effect in the order of their messages. A lower
// position then marks a repeat, which the table ignores.
//
// The finer numbers that events have are no order. PostgreSQL logs an insert
// before it waits for the delete that frees its key, MySQL counts rows afresh
// within a compressed transaction, and SQL Server logs a deferred update's delete
// after its insert.

// logPosition returns an event's place in the database's log, as text that sorts.
// It is empty if the source has none, as in an incremental snapshot.
func logPosition(source *jsonlite.Value) (string, error) {
	field := func(name string) string { return connect.Text(connect.Member(source, name)) }
	var position string
	switch connector := field("connector"); connector {
	case "postgresql":
		position = max(padded(field("lsn")), padded(previousCommit(field("sequence"))))
	case "oracle":
		position = max(padded(field("scn")), padded(field("commit_scn")))
	case "mysql", "mariadb":
		if file := field("file"); file != "" {
			number := file[strings.LastIndexByte(file, '.')+1:] // which outgrows its six digits
			position = padded(number) + "." + padded(field("pos"))
		}
	case "sqlserver", "db2":
		position = padded(field("commit_lsn")) // hexadecimal, and of one width
	default:
		return "", fmt.Errorf("source.connector is %.40q, and Weir knows the log positions of "+
			"postgresql, mysql, mariadb, sqlserver, db2 and oracle", connector)
	}
	if field("snapshot") == "incremental" {
		return "", nil
	}
	if strings.Trim(position, "0123456789abcdefABCDEF:.") != "" {
		return "", fmt.Errorf("the event's source has %.60q, which is not a log position", position)
	}
	return position, nil
}

// previousCommit returns the first number of PostgreSQL's sequence, such as
// ["24023128","24023216"]. It is where the transaction before the event's ended.
func previousCommit(sequence string) string {
	rest, found := strings.CutPrefix(sequence, `["`)
	if !found {
		return ""
	}
	number, _, _ := strings.Cut(rest, `"`)
	return number
}

// padded makes a number as wide as the greatest uint64. It leaves "" empty.
func padded(number string) string {
	const zeros = "00000000000000000000"
	if number == "" {
		return ""
	}
	// The result outlives the message, so it must be a copy even if it needs no zeros.
	return strings.Join([]string{zeros[min(len(number), len(zeros)):], number}, "")
}

// State is what the events of a partition have shown so far. It is stored with
// the offsets, so that no result depends on where a stream was stopped.
type State struct {
	// High is the greatest position, and Time the greatest source.ts_ms.
	High string `json:"high,omitempty"`
	Time int64  `json:"time,omitempty"`
	// GTID is the greatest of the latest server. MySQL's times may be whole seconds,
	// which do not tell the events on each side of a failover apart.
	GTID string `json:"gtid,omitempty"`
	// Floor is the least position that an event gets. It is that of the last
	// event whose place the log did not decide, which later ones must not lose to.
	Floor string `json:"floor,omitempty"`
	// Deleted is a hash of the last event's message key, if that event was a delete.
	Deleted uint64 `json:"deleted,omitempty"`

	// KeepsNulls means that the converter does not put defaults in the place of nulls.
	KeepsNulls bool `json:"keeps_nulls,omitempty"`
	// WholeRows means that updates come with the old row, so no value is left out.
	WholeRows bool `json:"whole_rows,omitempty"`
	// SharedKey means that two rows had one key at once.
	SharedKey bool `json:"shared_key,omitempty"`
}

// noteTime moves the state past an event's time and GTID, which may be 0 and "". It
// reports whether either is new, so that the event cannot be a repeat.
func (s *State) noteTime(time int64, gtid string) (isNew bool) {
	isNew = time > s.Time
	s.Time = max(s.Time, time)
	if gtid == "" || gtid == s.GTID {
		return isNew
	}
	server, number := splitGTID(gtid)
	lastServer, lastNumber := splitGTID(s.GTID)
	if server == lastServer && number < lastNumber {
		return isNew
	}
	s.GTID = strings.Clone(gtid)
	return true
}

// splitGTID parts MySQL's UUID:NUMBER, or MariaDB's DOMAIN-SERVER-NUMBER.
func splitGTID(gtid string) (server, number string) {
	start := strings.LastIndexAny(gtid, ":-") + 1
	return gtid[:start], padded(gtid[start:])
}

// place returns the position of an event's row, given the event's own, and moves
// the state past it.
func (s *State) place(own string, isNew, isSnapshot bool) string {
	position := max(own, s.Floor)
	// Tables of the first release have positions that go on where these end.
	isSameTransaction := strings.HasPrefix(s.High, own)
	// A new event is lower only if the log has started afresh, as it does after a failover.
	if own < s.High && (isNew || isSameTransaction || own == "") {
		position = s.High
		s.Floor = position
	}
	if isSnapshot {
		// A transaction that was open at the time has lower positions, and must still win.
		s.Floor = position
	}
	s.High = max(s.High, position)
	return position
}
