package timeline

import (
	"testing"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
)

func TestNewTimesFollowAWriterToTheWest(t *testing.T) {
	stored := time.Date(2031, 3, 5, 12, 0, 0, 0, time.UTC)
	now := stored.Add(48*time.Hour + time.Millisecond)
	for _, c := range []struct {
		name, setting string
		offset        time.Duration
		want          time.Time
	}{
		{"west", "LOCAL", -12*time.Hour - time.Second, now.Add(-12 * time.Hour)},
		{"east", "LOCAL", 14 * time.Hour, now.Local()},
		{"a copy made soon", "LOCAL", -11*time.Hour - 53*time.Minute, now.Local()},
		{"a copy made a day later", "LOCAL", -24 * time.Hour, now.Local()},
		{"a table in UTC", "UTC", -12 * time.Hour, now},
	} {
		p := props.New("t", 6, nil, nil, nil)
		p.Set(props.TimeZoneKey, c.setting)
		latest := FormatTime(stored.Add(c.offset))
		entries := []store.Entry{
			{Name: latest + ".commit", Modified: stored.Add(time.Hour)},
			{Name: latest + ".commit.requested", Modified: stored},
		}
		got, err := newTimeline(p, entries, &Decision{}).draft(now).newTime()
		if want := FormatTime(c.want); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", c.name, got, err, want)
		}
	}
}
