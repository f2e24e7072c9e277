package keys

import (
	"strings"

	"github.com/weirlake/weir/internal/hudi/props"
)

// PartitionBy returns a table's partition fields as Configure takes them. A
// field under one of Hudi's time formats is shown as "time(at)".
func PartitionBy(p *props.Properties) (fields []string) {
	for _, stored := range p.PartitionFields {
		field, kind, _ := strings.Cut(stored, ":")
		if p.KeyGenerator == props.Timestamp || strings.EqualFold(kind, string(props.Timestamp)) {
			field = "time(" + field + ")"
		}
		for _, d := range periodsOf(p) {
			if d.field().Name == field {
				field = d.String()
			}
		}
		fields = append(fields, field)
	}
	return fields
}

// DerivedFrom names the period columns that are computed from a top-level column.
func DerivedFrom(p *props.Properties, column string) (derived []string) {
	for _, d := range periodsOf(p) {
		if source, _, _ := strings.Cut(d.source, "."); source == column {
			derived = append(derived, d.field().Name)
		}
	}
	return derived
}
