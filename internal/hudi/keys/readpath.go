package keys

import (
	"net/url"
	"strings"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
)

// legacyDefaultPartition took the nulls in tables from before Hudi 0.12.
const legacyDefaultPartition = "default"

// Span is the least and the greatest value that a column has in a partition: the text
// of a partition field, or the times of a period.
type Span struct{ Least, Greatest any }

var periodSpans = map[string]struct {
	layout string
	next   func(time.Time) time.Time
}{
	"hour":  {"2006-01-02-15", func(t time.Time) time.Time { return t.Add(time.Hour) }},
	"day":   {"2006-01-02", func(t time.Time) time.Time { return t.AddDate(0, 0, 1) }},
	"month": {"2006-01", func(t time.Time) time.Time { return t.AddDate(0, 1, 0) }},
	"year":  {"2006", func(t time.Time) time.Time { return t.AddDate(1, 0, 0) }},
}

// ReadPath returns what a partition's path tells of its rows, by column. It leaves out
// what is not certain: the partition of nulls and empty strings, Hudi's time formats,
// and paths in which a value has made several directories.
func ReadPath(p *props.Properties, path string) map[string]Span {
	fields, parts := PartitionBy(p), strings.Split(path, "/")
	if len(parts) != len(fields) {
		return nil
	}
	spans := map[string]Span{}
	for i, field := range fields {
		d, isPeriod := parsePeriod(field)
		period, isOurs := periodSpans[d.unit]
		if isPeriod && !isOurs {
			continue
		}
		column, _, _ := strings.Cut(p.PartitionFields[i], ":")
		text, certain := readPart(p, column, parts[i])
		if !certain {
			continue
		}
		spans[column] = Span{text, text}
		if start, err := time.Parse(period.layout, text); isPeriod && err == nil {
			spans[d.source] = Span{start, period.next(start).Add(-time.Microsecond)}
		}
	}
	return spans
}

func readPart(p *props.Properties, column, part string) (text string, certain bool) {
	text, certain = part, true
	if p.HiveStyle {
		text, certain = strings.CutPrefix(part, column+"=")
	}
	if p.URLEncode {
		var err error
		text, err = url.PathUnescape(text)
		certain = certain && err == nil
	}
	return text, certain && text != "" && text != defaultPartition && text != legacyDefaultPartition
}
