package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/files"
)

// addColumns adds the flags that change columns. Each may be repeated.
func (f *alterFlags) addColumns() {
	flags := f.cmd.Flags()
	flags.Func("rename", "give a column or struct field another name, as `old=new`", f.addRename)
	flags.StringArrayVar(&f.change.Drop, "drop", nil, "remove a `column` or struct field, with its values")
	flags.Func("retype", "convert a column's values, as `name:type`, such as 'price:decimal(10,2)'", f.addRetype)
}

func (f *alterFlags) addRename(text string) error {
	// An old header may hold "=" itself.
	equals := strings.LastIndexByte(text, '=')
	if equals < 0 {
		return errors.New("write old=new")
	}
	return setOnce(&f.change.Rename, text[:equals], text[equals+1:])
}

func (f *alterFlags) addRetype(text string) error {
	types, err := files.ParseSchema(text)
	if err != nil {
		return err
	}
	for _, column := range types.Fields() {
		if textual.IsEpoch(column) {
			return errors.New("an epoch says how a file spells times: scan the table, and overwrite it with --schema")
		}
		if err := setOnce(&f.change.Retype, column.Name, column.Type); err != nil {
			return err
		}
	}
	return nil
}

func setOnce[T any](changes *map[string]T, column string, to T) error {
	if _, twice := (*changes)[column]; twice {
		return fmt.Errorf("column %q is named twice", column)
	}
	if *changes == nil {
		*changes = map[string]T{}
	}
	(*changes)[column] = to
	return nil
}

func (f *alterFlags) changesColumns() bool {
	given := f.cmd.Flags().Changed
	return given("rename") || given("drop") || given("retype")
}

// describeColumns returns what weir alter prints of the columns, for JSON and as text.
func describeColumns(columns *arrow.Schema) (result any, text string) {
	var described []map[string]string
	text = aligned(func(w io.Writer) {
		for _, column := range columns.Fields() {
			typeName := textual.TypeName(column.Type)
			described = append(described, map[string]string{"name": column.Name, "type": typeName})
			_, _ = fmt.Fprintf(w, "%s\t%s\n", column.Name, typeName)
		}
	})
	return map[string]any{"columns": described}, text
}
