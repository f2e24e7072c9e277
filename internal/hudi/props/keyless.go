package props

// keylessKey tells a table that Weir made without a key from one that has lost the line with its key.
const keylessKey = "weir.keys.generated"

// recordKeyColumn is the meta column in which Hudi stores each row's key.
const recordKeyColumn = "_hoodie_record_key"

// Keyless reports whether the table has no key of its own, so that writers generate one for each row.
func (p *Properties) Keyless() bool { return len(p.KeyFields) == 0 }

// SetKeyless confirms that a new table is meant to have no key.
func (p *Properties) SetKeyless() { p.Set(keylessKey, "true") }

// KeyColumns returns the dotted paths that identify a row: the key fields, or else the generated key.
func (p *Properties) KeyColumns() []string {
	if p.Keyless() {
		return []string{recordKeyColumn}
	}
	return p.KeyFields
}
