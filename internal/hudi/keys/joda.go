package keys

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// pattern is a Joda pattern as a layout of package time.
type pattern struct {
	layout string
	step   time.Duration // the finest unit that it shows, at most a day
}

const day = 24 * time.Hour

var (
	jodaFields = map[string]pattern{
		"yyyy": {"2006", day}, "YYYY": {"2006", day}, "MM": {"01", day}, "dd": {"02", day},
		"HH": {"15", time.Hour}, "mm": {"04", time.Minute}, "ss": {"05", time.Second},
		".SSS": {".000", time.Millisecond},
	}
	// Joda and package time parse these differently.
	outputFields = map[string]pattern{"yy": {"06", day}, "hh": {"03", time.Hour}}
	inputFields  = map[string]pattern{"Z": {offsetLayout, day}, "ZZ": {offsetLayout, day}}

	jodaToken = regexp.MustCompile(`(?s)'[^']+'|\.S+|y+|Y+|M+|d+|H+|h+|m+|s+|Z+|.`)
	// Text that package time could take for a field, alone or with its neighbour.
	unsafeText = regexp.MustCompile(`[0-9']|Jan|Mon|MST|PM|pm`)
)

const offsetLayout = "Z07:00"

func outputPattern(joda string) (pattern, error) { return translate(joda, outputFields) }

// inputLayouts returns a layout for each way in which Joda takes an offset.
func inputLayouts(joda string) (layouts []string, hasOffset bool, err error) {
	p, err := translate(joda, inputFields)
	if !strings.Contains(p.layout, offsetLayout) {
		return []string{p.layout}, false, err
	}
	for _, offset := range []string{offsetLayout, "Z0700", "Z07"} {
		layouts = append(layouts, strings.ReplaceAll(p.layout, offsetLayout, offset))
	}
	return layouts, true, err
}

func translate(joda string, extra map[string]pattern) (pattern, error) {
	p := pattern{step: day}
	for _, token := range jodaToken.FindAllString(joda, -1) {
		field, known := jodaFields[token]
		if !known {
			field, known = extra[token]
		}
		if !known {
			field = pattern{token, day}
			if len(token) > 2 && token[0] == '\'' {
				field.layout = token[1 : len(token)-1]
			} else if strings.ToLower(token) != strings.ToUpper(token) {
				return pattern{}, fmt.Errorf("the date format %q has %q, which Weir does not know", joda, token)
			}
			if unsafeText.MatchString(field.layout) {
				return pattern{}, fmt.Errorf("the date format %q has the text %q, which Weir cannot write", joda, token)
			}
		}
		p = pattern{p.layout + field.layout, min(p.step, field.step)}
	}
	if p.layout == "" {
		return pattern{}, fmt.Errorf("the table stores no date format under %s", timePrefix)
	}
	return p, nil
}
