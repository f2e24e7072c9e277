package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/weirlake/weir/store"
)

const (
	zoneStep    = 15 * time.Minute
	westernmost = -12 * time.Hour
	// requestDelay is how far a requested file's age may be from its instant's.
	requestDelay = 20 * time.Second
)

// Zone is the zone of the table's instants. A table in local time does not say
// whose, and Spark's updates stay invisible behind an instant that is ahead of
// its clock. So a latest commit that was timed west of here sets the zone.
func (t *Timeline) Zone() *time.Location {
	zone, latest := t.props.Zone(), t.Latest()
	if zone == time.UTC || latest == "" {
		return zone
	}
	i := slices.IndexFunc(t.entries, func(e store.Entry) bool {
		return strings.HasPrefix(e.Name, latest) && strings.HasSuffix(e.Name, ".requested")
	})
	spelled, err := ParseTime(latest, time.UTC)
	if i < 0 || err != nil {
		return zone
	}
	stored := t.entries[i].Modified
	_, ours := stored.In(zone).Zone()
	gap := spelled.Sub(stored)
	theirs := gap.Round(zoneStep)
	if (gap-theirs).Abs() > requestDelay || theirs < westernmost || int(theirs.Seconds()) >= ours {
		return zone
	}
	return time.FixedZone("", int(theirs.Seconds()))
}
