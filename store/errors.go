package store

import "errors"

// ErrUnavailable marks an outage: the store did not answer, or asked for a
// pause, for longer than a call waits. The same call may succeed later.
var ErrUnavailable = errors.New("the store is unavailable")
