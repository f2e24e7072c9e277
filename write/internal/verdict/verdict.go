// Package verdict holds what has been decided about the rows of a write: which
// are inserted, and which stored rows are replaced or dropped. Package locate
// gives verdicts, and package plan turns them into files.
package verdict

import (
	"github.com/weirlake/weir/internal/spill"
)

// Kind is what a verdict does.
type Kind int32

// The kinds of verdict. A row that moves to another partition has an Insert and a Drop.
const (
	Insert Kind = iota + 1
	Replace
	Drop
)

// Verdict is one effect of an input row. A row without a verdict changes nothing.
type Verdict struct {
	Kind Kind
	// Row is the row's place in its segment.
	Row int32
	// Layer orders the partial rows that make up one new row, from 0 for the winner.
	// A column that one layer keeps comes from the next, and at last from the old row.
	Layer int32

	// Partition is where an Insert goes. Stack is 0 if the insert has one layer.
	// Otherwise its layers, and no others, have the same Stack.
	Partition, Stack int32
	// Group and OldRow are the stored row that a Replace or a Drop is about. OldRow is
	// negative for a key that is only in the group's logs, which can only be dropped.
	Group, OldRow int32
}

const kindBits = 2

// Record packs the verdict for a spool.
func (v Verdict) Record() spill.Record {
	kindAndLayer := int32(v.Kind) | v.Layer<<kindBits
	if v.Kind == Insert {
		return spill.Record{v.Row, kindAndLayer, v.Partition, v.Stack}
	}
	return spill.Record{v.Row, kindAndLayer, v.Group, v.OldRow}
}

// FromRecord undoes Record.
func FromRecord(r spill.Record) Verdict {
	kind, layer := Kind(r[1]&(1<<kindBits-1)), r[1]>>kindBits
	if kind == Insert {
		return Verdict{Kind: kind, Row: r[0], Layer: layer, Partition: r[2], Stack: r[3]}
	}
	return Verdict{Kind: kind, Row: r[0], Layer: layer, Group: r[2], OldRow: r[3]}
}

// Counts say what became of the input's keys.
type Counts struct{ Inserted, Updated, Deleted, Late, Repeated int64 }

// Add adds other counts to these.
func (c *Counts) Add(d Counts) {
	c.Inserted += d.Inserted
	c.Updated += d.Updated
	c.Deleted += d.Deleted
	c.Late += d.Late
	c.Repeated += d.Repeated
}
