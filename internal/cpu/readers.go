package cpu

// ReaderCount returns how many readers share some input partitions: a divisor
// of their number, so that all get the same share. It is the smallest at or
// above want that does not exceed limit, or else the largest below want. Where
// that would idle half the wanted readers and lengthen the heaviest share, it
// is the fewest readers whose heaviest share is as light as with want.
func ReaderCount(partitions, want, limit int) int {
	want = max(1, min(want, limit))
	if partitions <= want {
		return partitions
	}
	for n := want; n <= min(limit, partitions); n++ {
		if partitions%n == 0 {
			return n
		}
	}
	divisor := want
	for partitions%divisor != 0 {
		divisor--
	}
	share := (partitions + want - 1) / want
	if partitions/divisor > share && 2*divisor <= want {
		return (partitions + share - 1) / share
	}
	return divisor
}
