package files

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/textual"
)

// plan says how every file is read. A column of text has one type in all files,
// but each file spells it in its own style.
type plan struct {
	layouts []*layout
	// guesses means that further rows could change the columns or their types.
	guesses bool
	notes   []string
}

func (in *Input) makePlan() (*plan, error) {
	p := new(plan)
	columns := newColumnSet(in.Table)
	p.findSources(in.files, columns)
	if err := columns.applyOptions(&in.Options); err != nil {
		return nil, err
	}
	spellings := make([]map[*column]*textual.Spelling, len(p.layouts))
	for i, l := range p.layouts {
		if in.KeysOnly {
			l.keepOnlyKeys()
		}
		spellings[i] = l.spell(l.survey)
		for c, spelling := range spellings[i] {
			c.values.Merge(&spelling.Values)
		}
	}
	if err := p.chooseTypes(columns, &in.settings); err != nil {
		return nil, err
	}
	for i, l := range p.layouts {
		if err := l.chooseStyles(spellings[i]); err != nil {
			return nil, inFile(l.name, err)
		}
		l.own = l.ownSchema()
		p.guesses = p.guesses || l.format == jsonLines || len(l.unread) > 0
	}
	p.addLaterColumns(in.Later)
	p.addNotes(columns, spellings)
	return p, nil
}

func (p *plan) findSources(files []*file, columns *columnSet) {
	// A member that a JSON object lacks is null, so JSON files share their columns.
	var members textual.Survey
	for _, f := range files {
		if f.format == jsonLines {
			members.Merge(f.survey)
		}
	}
	var jsonSources []source
	for _, f := range files {
		l := &layout{file: f}
		switch {
		case f.format == jsonLines && jsonSources != nil:
			l.read = slices.Clone(jsonSources)
		case f.format == jsonLines:
			for _, group := range columns.memberGroups(&members) {
				l.read = append(l.read, source{fileHeader: group[0], members: group})
			}
			jsonSources = l.read
		case f.format == csvFile:
			l.findCSVSources()
		default:
			for i, field := range f.stored.Fields() {
				l.read = append(l.read, source{fileHeader: field.Name, position: i})
			}
		}
		l.assignColumns(columns)
		p.layouts = append(p.layouts, l)
	}
}

func (p *plan) chooseTypes(columns *columnSet, s *settings) (err error) {
	infers, hasValues := false, false
	for _, c := range columns.columns {
		if !c.isParsed || s.KeysOnly && !c.identifiesRows() {
			continue
		}
		c.dataType, err = c.typeFor(&c.values, s.style)
		if err != nil {
			return err
		}
		infers = infers || c.isInferred()
		hasValues = hasValues || c.values.HasValues()
		p.guesses = p.guesses || c.isInferred() || !c.declared && textual.MayGrow(c.dataType)
	}
	allText := !slices.ContainsFunc(p.layouts, func(l *layout) bool { return !l.isText() })
	if s.Table == nil && infers && !hasValues && allText {
		return &Error{File: p.layouts[0].name, Err: ErrNoTypes}
	}
	return nil
}

// addLaterColumns gives each file the new columns that later files bring, as
// nulls: that is what upserting the files one by one would leave. A column that
// the table or an earlier file has is not filled in, since that would erase values.
func (p *plan) addLaterColumns(later []arrow.Field) {
	seen := map[*column]bool{}
	for i, l := range p.layouts {
		l.padded = l.own
		var added []arrow.Field
		for position, s := range slices.Concat(l.read, l.constants) {
			field := l.own.Field(position)
			isNew := !s.inTable && !s.identifiesRows() && s.name != deleteFlag
			if isNew && !seen[s.column] && field.Type.ID() != arrow.NULL {
				seen[s.column] = true
				added = append(added, field)
			}
		}
		if len(added) == 0 {
			continue
		}
		for _, earlier := range p.layouts[:i] {
			earlier.padWith(added)
		}
	}
	for _, l := range p.layouts {
		l.padWith(later)
	}
}

func (p *plan) addNotes(columns *columnSet, spellings []map[*column]*textual.Spelling) {
	if i := slices.IndexFunc(p.layouts, func(l *layout) bool { return l.header.isPadded() }); i >= 0 {
		note := p.layouts[i].name + " has a space after each separator, which text keeps without the option trim"
		p.notes = append(p.notes, note)
	}
	for _, c := range columns.columns {
		if c.dataType == nil || c.dataType.ID() != arrow.STRING || !c.isInferred() {
			continue
		}
		for i, l := range p.layouts {
			spelling := spellings[i][c]
			if spelling == nil {
				continue
			}
			if outlier, others := spelling.Values.Outlier(&c.values); outlier != nil {
				place := &Error{File: l.name, Line: outlier.Line, Err: errors.New(textual.Excerpt(outlier.Text))}
				p.notes = append(p.notes,
					fmt.Sprintf("column %q is text, though it mostly has %s, because of %v", c.header, others, place))
				break
			}
		}
	}
}

// equals reports whether two plans read the files alike.
func (p *plan) equals(other *plan) bool {
	return slices.EqualFunc(p.layouts, other.layouts, func(a, b *layout) bool {
		sameMembers := func(x, y source) bool { return slices.Equal(x.members, y.members) }
		sameSources := slices.EqualFunc(a.read, b.read, sameMembers)
		return sameSources && a.padded.Equal(b.padded) && maps.Equal(a.styles, b.styles)
	})
}
