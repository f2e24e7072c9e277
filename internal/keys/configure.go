package keys

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/props"
	"github.com/weirlake/weir/internal/schema"
)

var (
	timeTransform = regexp.MustCompile(`^\s*(\w+)\(\s*(.*?)\s*\)\s*$`)
	timeFormats   = map[string]string{"hour": "yyyy-MM-dd-HH", "day": "yyyy-MM-dd", "month": "yyyy-MM", "year": "yyyy"}
)

// Configure completes the settings of a new table, made by props.New, for the
// columns s. A partition field "day(at)" (or hour, month, year) becomes a
// timestamp-based generator in UTC, and the spelling of a complex key is stored.
func Configure(p *props.Properties, s *arrow.Schema) error {
	fields, typed := slices.Clone(p.PartitionFields), make([]string, len(p.PartitionFields))
	var settings map[string]string
	for i, field := range p.PartitionFields {
		m := timeTransform.FindStringSubmatch(field)
		if m == nil {
			typed[i] = field + ":" + string(props.Simple)
			continue
		}
		own, err := transformSettings(strings.ToLower(m[1]), m[2], s)
		if err != nil {
			return fmt.Errorf("partition field %q: %w", field, err)
		}
		if settings != nil && !maps.Equal(settings, own) {
			return fmt.Errorf("partition field %q: Hudi allows a table only one time format and unit", field)
		}
		settings, fields[i], typed[i] = own, m[2], m[2]+":"+string(props.Timestamp)
	}
	switch {
	case settings == nil:
		if p.KeyGenerator == props.Complex && len(p.KeyFields) == 1 {
			p.Set(encodingKey, fieldPrefixed)
		}
	case len(fields) == 1 && len(p.KeyFields) == 1:
		p.KeyGenerator, p.PartitionFields = props.Timestamp, fields
	case p.Version < 8:
		return fmt.Errorf("table version %d cannot store a time partition beside other partition fields or a composite key; use version 8 or 9", p.Version)
	default:
		p.KeyGenerator, p.PartitionFields = props.Custom, typed
	}
	for name, value := range settings {
		p.Set(timePrefix+name, value)
	}
	return nil
}

func transformSettings(period, path string, s *arrow.Schema) (map[string]string, error) {
	format, ok := timeFormats[period]
	if !ok {
		return nil, errors.New("the periods are hour, day, month and year")
	}
	field, err := schema.Find(s, path)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{outputSetting: format, zoneSetting: "UTC"}
	switch field.Type.ID() {
	case arrow.TIMESTAMP:
		settings[typeSetting] = "EPOCHMICROSECONDS"
	case arrow.DATE32:
		settings[typeSetting], settings[unitSetting] = "SCALAR", "DAYS"
	default:
		return nil, fmt.Errorf("the column is a %s, not a timestamp or a date", field.Type)
	}
	return settings, nil
}
