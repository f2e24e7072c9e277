package keys

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/props"
)

// Settings of the timestamp-based generator, and their prefixes.
const (
	timePrefix    = "hoodie.keygen.timebased."
	oldTimePrefix = "hoodie.deltastreamer.keygen.timebased."

	typeSetting   = "timestamp.type"
	unitSetting   = "timestamp.scalar.time.unit"
	outputSetting = "output.dateformat"
	zoneSetting   = "timezone"
)

var (
	epochUnits = map[string]time.Duration{
		"UNIX_TIMESTAMP": time.Second, "EPOCHMILLISECONDS": time.Millisecond, "EPOCHMICROSECONDS": time.Microsecond,
	}
	scalarUnits = map[string]time.Duration{
		"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
		"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
	}
)

// clock formats a column of times as the timestamp-based generator does.
type clock struct {
	unit    time.Duration // of a number, or of its digits; 0 for a formatted date
	inputs  []string      // layouts of a string
	output  pattern
	in, out *time.Location // out is nil if a string keeps its own offset
}

func timeSetting(p *props.Properties, name string) string {
	return strings.TrimSpace(cmp.Or(p.Get(timePrefix+name), p.Get(oldTimePrefix+name)))
}

func newClock(p *props.Properties, column arrow.DataType) (*clock, error) {
	c := new(clock)
	if err := c.configure(p, column); err != nil {
		return nil, fmt.Errorf("%w: %w", props.ErrUnsupported, err)
	}
	return c, nil
}

func (c *clock) configure(p *props.Properties, column arrow.DataType) (err error) {
	c.output, err = outputPattern(timeSetting(p, outputSetting))
	if err != nil {
		return err
	}
	c.in, err = loadZone(cmp.Or(timeSetting(p, zoneSetting), timeSetting(p, "input.timezone")))
	if err != nil {
		return err
	}
	c.out, err = loadZone(cmp.Or(timeSetting(p, zoneSetting), timeSetting(p, "output.timezone")))
	if err != nil {
		return err
	}
	kind := strings.ToUpper(timeSetting(p, typeSetting))
	switch column.ID() {
	case arrow.STRING:
		if kind == "DATE_STRING" || kind == "MIXED" {
			return c.setInputs(p)
		}
		// Spark SQL turns a column of epoch numbers into one of their digits.
		return c.setUnit(p, kind)
	case arrow.INT32, arrow.INT64, arrow.DATE32, arrow.TIMESTAMP:
		return c.setUnit(p, kind)
	}
	return fmt.Errorf("a %s is no time", column)
}

var errNoZone = errors.New("its paths depend on the time zone of the JVM that wrote them; " +
	"store that zone with `weir alter --partition-time-zone`")

// SetTimeZone stores the zone in which a table's timestamp-based generator formats its paths.
func SetTimeZone(p *props.Properties, zone string) error {
	if p.KeyGenerator != props.Timestamp && p.KeyGenerator != props.Custom {
		return errors.New("the table's partition paths are not made by Hudi's timestamp-based key generator")
	}
	stored := cmp.Or(timeSetting(p, zoneSetting), timeSetting(p, "output.timezone"))
	if stored != "" && stored != zone {
		return fmt.Errorf("the table's partitions are in the time zone %s, which cannot change", stored)
	}
	p.Set(timePrefix+zoneSetting, zone)
	return nil
}

func (c *clock) setUnit(p *props.Properties, kind string) error {
	c.unit = epochUnits[kind]
	if kind == "SCALAR" {
		c.unit = scalarUnits[strings.ToUpper(cmp.Or(timeSetting(p, unitSetting), "SECONDS"))]
	}
	if c.unit == 0 {
		return fmt.Errorf("%s=%q gives a number no unit", timePrefix+typeSetting, kind)
	}
	if c.out == nil {
		return errNoZone
	}
	return nil
}

func (c *clock) setInputs(p *props.Properties) error {
	if separator := timeSetting(p, "input.dateformat.list.delimiter.regex"); separator != "" && separator != "," {
		return fmt.Errorf("input date formats are separated by %q, not by commas", separator)
	}
	for joda := range strings.SplitSeq(timeSetting(p, "input.dateformat"), ",") {
		layouts, hasOffset, err := inputLayouts(strings.TrimSpace(joda))
		if err != nil {
			return err
		}
		if c.in == nil && c.out != nil && !hasOffset {
			return errNoZone
		}
		c.inputs = append(c.inputs, layouts...)
	}
	return nil
}

var offsetZone = regexp.MustCompile(`^GMT([+-])(\d\d?)(?::?(\d\d))?$`)

// loadZone reads the id of a java.util.TimeZone. No id gives nil.
func loadZone(id string) (*time.Location, error) {
	if m := offsetZone.FindStringSubmatch(id); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + "0" + m[3])
		return time.FixedZone(id, hours*3600+minutes*60), nil
	}
	switch id {
	case "":
		return nil, nil
	case "UTC", "GMT":
		return time.UTC, nil
	case "Local":
		return nil, errors.New("unknown time zone Local")
	}
	return time.LoadLocation(id)
}

// timeOf cuts a number to milliseconds as Java's TimeUnit does: towards zero, saturating.
func (c *clock) timeOf(v int64) time.Time {
	if c.unit < time.Millisecond {
		return time.UnixMilli(v / int64(time.Millisecond/c.unit)).In(c.out)
	}
	factor := c.unit.Milliseconds()
	limit := math.MaxInt64 / factor
	return time.UnixMilli(min(max(v, -limit), limit) * factor).In(c.out)
}

// period numbers the spans of local time within which the text cannot change.
func (c *clock) period(v int64) int64 {
	t := c.timeOf(v)
	_, offset := t.Zone()
	local := t.UnixMilli() + int64(offset)*1000
	step := c.output.step.Milliseconds()
	if local < 0 {
		local -= step - 1
	}
	return local / step
}

func (c *clock) appendTime(dst []byte, column arrowutil.Column, row int) ([]byte, error) {
	text, isText := column.Values.(*array.String)
	var t time.Time
	var err error
	switch {
	case column.IsNull(row) && c.unit == 0:
		t = time.UnixMilli(1).In(cmp.Or(c.out, c.in, time.UTC))
	case column.IsNull(row):
		t = c.timeOf(1)
	case isText:
		t, err = c.parse(text.Value(row))
	default:
		t = c.timeOf(integerAt(column.Values, row))
	}
	return t.AppendFormat(dst, c.output.layout), err
}

func (c *clock) parse(text string) (time.Time, error) {
	if c.unit != 0 {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return time.Time{}, fmt.Errorf("%.64q is not a whole number, and the table counts time from 1970", text)
		}
		return c.timeOf(number), nil
	}
	for _, layout := range c.inputs {
		if t, err := time.ParseInLocation(layout, text, cmp.Or(c.in, time.UTC)); err == nil {
			return t.In(cmp.Or(c.out, c.in, t.Location())), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.64q matches none of the table's input date formats", text)
}
