package keys

import "github.com/weirlake/weir/internal/hudi/props"

// Pin returns settings from which NewGenerator spells keys as g does, with no
// need to see a stored row.
func (g *Generator) Pin(p *props.Properties) *props.Properties {
	p = p.Clone()
	if g.guessed && g.named {
		p.Set(encodingKey, fieldPrefixed)
	} else if g.guessed {
		p.Set(encodingKey, valueOnly)
	}
	return p
}
