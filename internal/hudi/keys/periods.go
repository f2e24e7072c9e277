package keys

import "github.com/weirlake/weir/internal/hudi/props"

// Periods returns the columns that Derive computes, and the dotted paths of the
// times that it computes them from.
func Periods(p *props.Properties) (columns, sources []string) {
	for _, d := range periodsOf(p) {
		columns = append(columns, d.field().Name)
		sources = append(sources, d.source)
	}
	return columns, sources
}

// Respell returns a key, ordering or partition field with its column's path as
// find spells it: "day(Order Date)" becomes "day(Order_Date)". A field that find
// does not know stays as it is.
func Respell(field string, find func(path string) (string, bool)) string {
	if d, isPeriod := parsePeriod(field); isPeriod {
		if source, found := find(d.source); found {
			return period{d.unit, source}.String()
		}
	}
	if path, found := find(field); found {
		return path
	}
	return field
}
