package files

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/textual"
)

// sampleBytes of rows give the first guess at a file's types.
const sampleBytes = 256 << 10

// identifyText tells JSON Lines from CSV, finds the latter's header, and surveys the first rows.
func (f *file) identifyText(r io.ReaderAt, head []byte) error {
	isUTF16 := bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	f.transcoded = isUTF16 || f.encoding != nil
	f.hasUTF8Mark = bytes.HasPrefix(head, []byte("\xef\xbb\xbf"))
	text, err := f.text(r)
	if err != nil {
		return err
	}
	buffer := chunkBuffers.Get().(*[]byte)
	defer chunkBuffers.Put(buffer)
	var ended bool
	*buffer, ended, err = fill((*buffer)[:0], text, chunkBytes)
	if err != nil {
		return err
	}
	start := textual.View(*buffer)
	if ended && strings.TrimSpace(start) == "" {
		return nil
	}
	f.format, err = textFormat(strings.TrimSpace(start), f.name)
	if err == nil && f.format == csvFile {
		f.header, err = f.findHeader(start)
	}
	if err != nil {
		return err
	}
	if !ended && f.header.bytes == len(start) {
		return errs.BadInput("the header has over %d MiB", chunkBytes>>20)
	}
	sample := chunk{text: start[f.header.bytes:], line: f.header.lines + 1}
	sample.last = ended && len(sample.text) <= sampleBytes
	if !sample.last {
		sample.text = sample.text[:min(len(sample.text), sampleBytes)]
		sample.text = sample.text[:f.header.wholeRecords(sample.text)]
	}
	f.sampled = !sample.last
	f.survey, err = f.surveyChunk(sample)
	return err
}

func textFormat(start, name string) (format, error) {
	const oneObjectALine = "each row must be an object on a line of its own"
	extension := path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	firstLine := strings.TrimSpace(start[:fieldEnd(start, 0, '\n')])
	switch {
	case strings.HasPrefix(start, "PK\x03\x04"):
		return 0, errs.BadInput("this is a workbook or a zip archive: save it as CSV, or unpack it")
	case strings.Contains(firstLine, "\x00"), extension == ".parquet", extension == ".arrow":
		return 0, errs.BadInput("the file is not Parquet, Arrow, CSV or JSON Lines; "+
			"for UTF-16 without a byte order mark, %w", ErrEncoding)
	case extension != ".csv" && (strings.HasPrefix(start, "[{") || firstLine == "["):
		return 0, errs.BadInput("this is a JSON array, and %s: convert it with jq -c '.[]'", oneObjectALine)
	case firstLine == "{":
		return 0, errs.BadInput("this JSON is indented, and %s: convert it with jq -c '.'", oneObjectALine)
	case strings.HasPrefix(start, "{") && extension != ".csv", strings.Contains(extension, "json"):
		return jsonLines, nil
	}
	return csvFile, nil
}

// surveyAll looks at every value of a file of which only a sample was seen.
func (f *file) surveyAll(ctx context.Context) error {
	if !f.sampled {
		return nil
	}
	f.sampled = false
	f.survey = new(textual.Survey)
	return f.use(ctx, func(r io.ReaderAt) error {
		split := func(_ context.Context, start func(part[*textual.Survey]) error) error {
			return f.eachChunk(r, func(c chunk) error { return start(f.surveyPart(c)) })
		}
		return inOrder(ctx, f.workers, split, func(next *textual.Survey) error {
			f.survey.Merge(next)
			return nil
		})
	})
}

func (f *file) surveyPart(c chunk) part[*textual.Survey] {
	return func(emit func(*textual.Survey) error) error {
		survey, err := f.surveyChunk(c)
		c.release()
		if err != nil {
			return err
		}
		return emit(survey)
	}
}

func (f *file) surveyChunk(c chunk) (*textual.Survey, error) {
	onBad := failOnBadRow
	if f.DeadLetter != nil {
		onBad = func(int, string, error) error { return nil } // it is reported when it is parsed
	}
	survey := new(textual.Survey)
	if f.format == jsonLines {
		return survey, f.surveyJSON(c, survey, onBad)
	}
	return survey, f.surveyCSV(c, survey, onBad)
}

func (f *file) surveyJSON(c chunk, into *textual.Survey, onBad badRowFunc) error {
	var surveyor textual.JSONSurveyor
	return f.eachLine(c, func(line int, text string) error {
		if f.DeadLetter != nil {
			if err := surveyor.Check(text); err != nil {
				return err
			}
		}
		surveyor.Place.Line = line
		return surveyor.Add(into, text)
	}, onBad)
}

func (f *file) surveyCSV(c chunk, into *textual.Survey, onBad badRowFunc) error {
	names := f.header.names()
	columns := make([]*textual.Survey, len(names))
	for i := range columns {
		columns[i] = into.Member(positionKey(i))
	}
	at := textual.Place{Separator: f.header.separator}
	return f.eachRecord(c, func(r *records) error {
		at.Line = r.line
		for i, column := range columns {
			cell := r.fields[i]
			isLayout := names[i] == "" && cell.isBlank()
			if !isLayout && !f.isNull(cell) && !column.Settled() {
				column.AddText(cell.text, &at)
			}
		}
		return nil
	}, onBad)
}

func (f *file) isNull(cell field) bool {
	return !cell.quoted && (cell.text == "" || slices.Contains(f.Null, cell.text))
}
