package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // --timezone must work in a container without zone files

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/source/files"
)

// addInputFlags adds the flags that say how text files are spelled.
func addInputFlags(cmd *cobra.Command, o *files.Options) {
	flags := cmd.Flags()
	flags.Func("schema", "`types` of some text columns, such as 'zip:string,price:decimal(10,2)'", func(text string) (err error) {
		o.Schema, err = files.ParseSchema(text)
		return err
	})
	flags.Func("separator", "`character` between CSV fields, or tab (default: as the header shows)", setCharacter(&o.Separator))
	flags.Func("decimal", "decimal `mark`, . or , (default: as the values show)", setCharacter(&o.Decimal))
	addChoice(cmd, &o.DateOrder, "date-order", "how to read 01/02/2024 (default: as the values show)", "dmy", "mdy")
	flags.Func("timezone", "`zone` of times without an offset, such as UTC or Europe/Oslo", func(name string) (err error) {
		o.Zone, err = time.LoadLocation(name)
		return err
	})
	flags.StringArrayVar(&o.Null, "null", nil, "unquoted CSV `text` that means null, as an empty field does")
	flags.StringVar(&o.Encoding, "encoding", "", "`name` of the text's encoding, such as windows-1252 (default UTF-8)")
	flags.BoolVar(&o.Verbatim, "verbatim", false, `keep the apostrophe of a CSV field such as "'=1+2"`)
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

// flagHints pairs the libraries' advice with the flags that follow it.
var flagHints = [][2]string{
	{"set the decimal mark", "--decimal"}, {"set the date order", "--date-order"}, {"set the time zone", "--timezone"},
	{"set the encoding", "--encoding"}, {"the type string", "--schema"}, {"set the type of each", "--schema"}, {"Retype", "--retype"},
}

func withFlagHint(err error) error {
	var flags []string
	for _, hint := range flagHints {
		if strings.Contains(err.Error(), hint[0]) {
			flags = append(flags, hint[1])
		}
	}
	if flags == nil {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(flags, ", "))
}
