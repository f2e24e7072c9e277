package plan

import "github.com/weirlake/weir/internal/fileview"

const (
	// A slice is due for compaction once its logs have an entry for one in logShare
	// of its base file's rows, or number maxLogs.
	logShare = 8
	maxLogs  = 16
)

// Overgrown reports whether a slice's logs are some times as large, or as many, as
// makes it due for compaction.
func Overgrown(slice fileview.Slice, times int) bool {
	if len(slice.Logs) == 0 {
		return false
	}
	if slice.Base == nil || len(slice.Logs) >= times*maxLogs {
		return true
	}
	var entries int64
	for _, log := range slice.Logs {
		entries += log.Rows
	}
	return entries*logShare >= int64(times)*slice.Base.Rows
}
