package kafka

import "github.com/apache/arrow-go/v18/arrow"

// chunk is what the messages of one poll came to.
type chunk struct {
	cursors map[int32]cursor  // by partition, after the last of them
	rows    arrow.RecordBatch // nil if they made none
	origins origins
	tally   tally
	lastBad error
}

type tally struct{ messages, deadLetters int64 }

func (t tally) plus(other tally) tally {
	return tally{t.messages + other.messages, t.deadLetters + other.deadLetters}
}

// origins gives the message of each row, as runs of consecutive offsets.
type origins []run

type run struct {
	first address
	rows  int64
}

func (r run) at(row int64) address { return address{r.first.partition, r.first.offset + row} }

func (o origins) plus(a address) origins {
	if len(o) > 0 {
		if last := &o[len(o)-1]; last.at(last.rows) == a {
			last.rows++
			return o
		}
	}
	return append(o, run{a, 1})
}

func (o origins) of(row int64) address {
	for row >= o[0].rows {
		row -= o[0].rows
		o = o[1:]
	}
	return o[0].at(row)
}
