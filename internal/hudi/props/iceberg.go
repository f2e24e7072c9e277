package props

import "strconv"

const (
	icebergKey = "weir.iceberg"
	catalogKey = "weir.iceberg.catalog"
)

// Iceberg reports whether writers keep an Iceberg mirror of the table.
func (p *Properties) Iceberg() bool { return p.is(icebergKey) }

// Catalog is the URL of the mirror's entry in a catalog, or "".
func (p *Properties) Catalog() string { return p.Get(catalogKey) }

// SetIceberg switches the mirror on or off. The catalog may be "", and goes with the mirror.
func (p *Properties) SetIceberg(on bool, catalog string) {
	if !on {
		catalog = ""
	}
	p.Set(icebergKey, strconv.FormatBool(on))
	p.Set(catalogKey, catalog)
}
