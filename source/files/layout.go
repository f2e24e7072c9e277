package files

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
)

// layout is the plan for one file.
type layout struct {
	*file
	// read are the columns that come from the content, and constants those from directories.
	read, constants []source
	// unread are the positions of a CSV file's unnamed columns that have no values.
	unread []int
	styles map[string]textual.Style // by column name

	// own has the read columns, then the constants. padded adds those of later files.
	own, padded *arrow.Schema
}

// source is where a file has the values of a column.
type source struct {
	*column
	// fileHeader is what this file calls the column.
	fileHeader string
	// position is that in a CSV header or a stored schema.
	position int
	// members are those of the file's survey that have the values.
	members  []string
	constant textual.Field
}

// positionKey is the member of a CSV file's survey for a position in its header.
func positionKey(position int) string { return strconv.Itoa(position) }

// findCSVSources leaves out a column that has neither a name nor a value, as a
// sheet has if its table starts in column B.
func (l *layout) findCSVSources() {
	for i, name := range l.header.names() {
		if name == "" && !l.survey.Member(positionKey(i)).HasValues() {
			l.unread = append(l.unread, i)
			continue
		}
		l.read = append(l.read, source{fileHeader: name, position: i, members: []string{positionKey(i)}})
	}
}

func (l *layout) assignColumns(columns *columnSet) {
	headers := make([]string, len(l.read))
	for i, s := range l.read {
		headers[i] = s.fileHeader
	}
	own := columns.assign(headers)
	for i, c := range own {
		l.read[i].column = c
		if l.isText() {
			c.isParsed = true
		}
	}
	if l.IgnoreDirectories {
		return
	}
	for _, directory := range directoryValues(l.directory) {
		c := columns.assign([]string{directory.name})[0]
		if !slices.Contains(own, c) { // the file's own column counts
			own = append(own, c)
			c.isParsed = true
			l.constants = append(l.constants, source{column: c, fileHeader: directory.name, constant: directory.value})
		}
	}
}

func (l *layout) keepOnlyKeys() {
	isOther := func(s source) bool { return !s.identifiesRows() }
	l.read = slices.DeleteFunc(l.read, isOther)
	l.constants = slices.DeleteFunc(l.constants, isOther)
	l.unread = nil
}

// textSources are those whose values are parsed.
func (l *layout) textSources() []source {
	if l.isText() {
		return slices.Concat(l.read, l.constants)
	}
	return l.constants
}

// spell finds the style of each column of text. It goes by one file's values, since
// another may come from another country: its 1,5 must not turn this one's 1.234 into 1234.
func (l *layout) spell(survey *textual.Survey) map[*column]*textual.Spelling {
	sources := l.textSources()
	values := make([]textual.Survey, len(sources))
	var marks textual.Marks
	for i, s := range sources {
		for _, member := range s.members {
			values[i].Merge(survey.Member(member))
		}
		if s.members == nil && !s.constant.Null {
			values[i].AddText(s.constant.Text, new(textual.Place))
		}
		if s.members != nil && (s.isInferred() || s.given.Type.ID() != arrow.STRING) {
			marks.Learn(&values[i])
		}
	}
	spellings := make(map[*column]*textual.Spelling, len(sources))
	for i, s := range sources {
		spellings[s.column] = values[i].Spelling(s.style(l.style), marks, s.isInferred())
	}
	return spellings
}

func (l *layout) chooseStyles(spellings map[*column]*textual.Spelling) error {
	l.styles = map[string]textual.Style{}
	for _, s := range l.textSources() {
		spelling := spellings[s.column]
		if line, err := spelling.Check(s.dataType); err != nil {
			return atLine(line, &textual.ColumnError{Path: s.fileHeader, Err: err})
		}
		l.styles[s.name] = spelling.Style
	}
	return nil
}

func (l *layout) ownSchema() *arrow.Schema {
	var fields []arrow.Field
	if !l.isText() {
		for _, s := range l.read {
			fields = append(fields, l.stored.Field(s.position))
		}
	}
	for _, s := range l.textSources() {
		fields = append(fields, arrow.Field{Name: s.fileHeader, Type: s.dataType, Nullable: true})
	}
	return arrow.NewSchema(fields, nil)
}

// padWith appends the fields that the file lacks, and gives a type to those that have only nulls.
func (l *layout) padWith(added []arrow.Field) {
	if len(added) == 0 {
		return
	}
	fields := l.padded.Fields()
	for i, position := range names.Given(names.Of(fields)).Match(names.Of(added)) {
		if position == names.None {
			fields = append(fields, arrow.Field{Name: added[i].Name, Type: added[i].Type, Nullable: true})
		} else if fields[position].Type.ID() == arrow.NULL {
			fields[position].Type = added[i].Type
		}
	}
	l.padded = arrow.NewSchema(fields, nil)
}

// errMisled means that a file's first rows gave it another plan than all of them do.
var errMisled = errs.BadInput("later rows are not spelled like the first: set the decimal mark and the date order")

// confirm checks the plan of a sampled file against the unusual values of its other rows.
func (l *layout) confirm(unusual *textual.Survey) error {
	var all textual.Survey
	all.Merge(l.survey)
	all.Merge(unusual)
	spellings := l.spell(&all)
	for _, s := range l.read {
		spelling := spellings[s.column]
		if line, err := spelling.Check(s.dataType); err != nil {
			return atLine(line, &textual.ColumnError{Path: s.fileHeader, Err: err})
		}
		var values textual.Survey
		values.Merge(&s.values)
		values.Merge(&spelling.Values)
		t, err := s.typeFor(&values, l.style)
		styleMatters := s.dataType.ID() != arrow.STRING
		if err != nil || !arrow.TypeEqual(t, s.dataType) || styleMatters && !l.styles[s.name].Serves(spelling.Style) {
			return errMisled
		}
	}
	return nil
}
