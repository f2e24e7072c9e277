package memory

import "golang.org/x/sys/unix"

// prefault maps all pages in one go, which is far cheaper than a fault each.
const prefault = unix.MAP_POPULATE
