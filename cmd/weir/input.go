package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // --timezone must work in a container without zone files

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

// addInputFlags adds the flags that say how text files are spelled.
func addInputFlags(cmd *cobra.Command, o *files.Options) {
	flags := cmd.Flags()
	setSchema := func(text string) (err error) {
		o.Schema, err = files.ParseSchema(text)
		return err
	}
	setZone := func(name string) (err error) {
		o.Zone, err = time.LoadLocation(name)
		return err
	}
	flags.Func("schema", "`types` of text columns, such as 'zip:string,price:decimal(10,2),at:epoch_ms'", setSchema)
	flags.Func("separator", "`character` between CSV fields, or tab (default: as the header shows)",
		setCharacter(&o.Separator))
	flags.Func("decimal", "decimal `mark`, . or , (default: as the values show)", setCharacter(&o.Decimal))
	addChoice(cmd, &o.DateOrder, "date-order", "how to read 01/02/2024 (default: as the values show)", "dmy", "mdy")
	flags.Func("timezone", "`zone` of times without an offset, such as UTC or Europe/Oslo", setZone)
	flags.StringArrayVar(&o.Null, "null", nil, "unquoted CSV `text` that means null, as an empty field does")
	flags.StringVar(&o.Encoding, "encoding", "", "`name` of the text's encoding, such as windows-1252 (default UTF-8)")
	flags.BoolVar(&o.Trim, "trim", false, "drop the spaces around CSV fields")
	flags.BoolVar(&o.Guarded, "guarded", false, `the CSV is from 'weir scan': take the apostrophe off "'=1+2"`)
	flags.BoolVar(&o.IgnoreDirectories, "ignore-directories", false, "make no columns of directories such as day=7")
}

func setCharacter(to *byte) func(string) error {
	return func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if len(text) != 1 {
			return errors.New("give one ASCII character")
		}
		*to = text[0]
		return nil
	}
}

// flagHints pairs the errors that advise an option with its flag.
var flagHints = []struct {
	cause error
	flag  string
}{
	{files.ErrDecimal, "--decimal"},
	{files.ErrDateOrder, "--date-order"},
	{files.ErrZone, "--timezone"},
	{files.ErrEncoding, "--encoding"},
	{files.ErrNoTypes, "--schema"},
	{textual.ErrMaybeText, "--schema"},
	{textual.ErrEpochUnit, "--schema"},
	{textual.ErrTextOrdering, "--schema"},
	{table.ErrNeedsRetype, "--retype"},
}

// withFlagHint adds the flags that would let the input load.
func withFlagHint(err error) error {
	var hints []string
	for _, hint := range flagHints {
		if errors.Is(err, hint.cause) {
			hints = append(hints, hint.flag)
		}
	}
	misfit, isMisfit := errors.AsType[*textual.MisfitError](err)
	if column, ok := errors.AsType[*textual.ColumnError](err); ok && isMisfit && !column.Nested {
		hints = append(hints, misfitHint(column.Path, misfit))
	}
	if hints == nil {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(hints, ", "))
}

// misfitHint spells out how a column gets a type that holds a value.
func misfitHint(column string, misfit *textual.MisfitError) string {
	need := shellWord(column + ":" + textual.TypeName(misfit.Need))
	var hint string
	switch haveIntegers := arrow.IsInteger(misfit.Have.ID()); {
	case misfit.Style.Declared:
		hint = "--schema " + need
	case misfit.Style.Key:
		hint = "a key keeps its type: load the table anew with --schema " + need
	case arrow.IsInteger(misfit.Need.ID()), arrow.IsDecimal(misfit.Need.ID()):
		hint = "--schema " + need
	case haveIntegers:
		hint = "--retype --schema " + need
	default:
		hint = "weir alter --retype " + need
	}
	if misfit.Convertible {
		return hint + "; or --schema " + shellWord(column+":"+textual.TypeName(misfit.Have)) + " accepts the change"
	}
	return hint + "; or --dead-letters FILE sets such rows aside"
}

var plainWord = regexp.MustCompile(`^[\w:.-]+$`)

// shellWord quotes a text so that it can be pasted into a command line.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
