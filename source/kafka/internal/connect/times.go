package connect

import (
	"fmt"
	"strconv"
	"time"

	"github.com/parquet-go/jsonlite"
)

const (
	localFormat  = "2006-01-02T15:04:05.999999999"
	nineDecimals = "2006-01-02T15:04:05.000000000"
	secondsInDay = 24 * 60 * 60

	// infinity is the least of the numbers by which Debezium means PostgreSQL's
	// infinite timestamps. Which one it sends depends on its version.
	infinity = 9223372036825200000
)

// The infinities become the ends of the range that SQL engines share.
var (
	latestTime   = time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)
	earliestTime = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
)

// infiniteDates are what is left of PostgreSQL's infinite dates in 32 bits. They
// differ between Debezium's versions, and between snapshots and the log. All are
// outside the range of PostgreSQL's finite dates.
var infiniteDates = map[int64]time.Time{
	2146033979:  latestTime,
	-2147472692: latestTime,
	-622191233:  latestTime,
	-622191234:  latestTime,
	-2147472691: earliestTime,
	-625821272:  earliestTime,
}

func integer(value *jsonlite.Value, bits int) (int64, error) {
	n, err := strconv.ParseInt(value.JSON(), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%.40s is not the integer that its schema promises", value.JSON())
	}
	return n, nil
}

func appendTime(dst []byte, t time.Time, format string) []byte {
	dst = t.AppendFormat(append(dst, '"'), format)
	return append(dst, '"')
}

func days(dst []byte, value *jsonlite.Value) ([]byte, error) {
	n, err := integer(value, 32)
	if err != nil {
		return nil, err
	}
	day, infinite := infiniteDates[n]
	if !infinite {
		day = time.Unix(n*secondsInDay, 0).UTC()
	}
	return appendTime(dst, day, time.DateOnly), nil
}

func sinceEpoch(unit time.Duration, format string) rewriter {
	perSecond := int64(time.Second / unit)
	limit := int64(infinity)
	if unit == time.Millisecond {
		limit /= 1000 // some versions take the number for microseconds, and convert it
	}
	return func(dst []byte, value *jsonlite.Value) ([]byte, error) {
		n, err := integer(value, 64)
		switch {
		case err != nil:
			return nil, err
		case n >= limit:
			return appendTime(dst, latestTime, format), nil
		case n <= -limit:
			return appendTime(dst, earliestTime, format), nil
		}
		return appendTime(dst, time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC(), format), nil
	}
}

func zoned(dst []byte, value *jsonlite.Value) ([]byte, error) {
	switch value.JSON() {
	case `"infinity"`:
		return appendTime(dst, latestTime, time.RFC3339Nano), nil
	case `"-infinity"`:
		return appendTime(dst, earliestTime, time.RFC3339Nano), nil
	}
	return append(dst, value.JSON()...), nil
}

// sinceMidnight allows for MySQL, whose times can be negative or days long.
func sinceMidnight(unit time.Duration) rewriter {
	perHour := int64(time.Hour / unit)
	return func(dst []byte, value *jsonlite.Value) ([]byte, error) {
		n, err := integer(value, 64)
		if err != nil {
			return nil, err
		}
		hours, rest := n/perHour, n%perHour
		dst = append(dst, '"')
		if n < 0 {
			dst = append(dst, '-')
			hours, rest = -hours, -rest
		}
		if hours < 10 {
			dst = append(dst, '0')
		}
		dst = strconv.AppendInt(dst, hours, 10)
		return time.Unix(0, rest*int64(unit)).UTC().AppendFormat(dst, `:04:05.999999999"`), nil
	}
}
