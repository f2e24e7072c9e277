package ops

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/write"
)

// Delete removes the rows whose keys are in the streams.
func Delete(streams []array.RecordReader) Operation {
	return Operation{
		name:    engine.OpDelete,
		streams: streams,
		reading: readFirst,
		rows:    write.Traits{LooksUp: true},
		attempt: applyByKey,
	}
}
