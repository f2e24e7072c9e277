package keys

import (
	"strings"

	"github.com/weirlake/weir/internal/props"
)

// PartitionBy returns a table's partition fields as Configure takes them. A
// time format that no period has is shown as "time(at)".
func PartitionBy(p *props.Properties) (fields []string) {
	period := "time"
	for name, format := range timeFormats {
		if format == p.Get(timePrefix+outputSetting) {
			period = name
		}
	}
	for _, stored := range p.PartitionFields {
		field, kind, _ := strings.Cut(stored, ":")
		if p.KeyGenerator == props.Timestamp || strings.EqualFold(kind, string(props.Timestamp)) {
			field = period + "(" + field + ")"
		}
		fields = append(fields, field)
	}
	return fields
}
