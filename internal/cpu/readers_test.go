package cpu

import "testing"

func TestReaderCount(t *testing.T) {
	for _, c := range []struct{ partitions, want, limit, readers int }{
		{64, 48, 64, 64}, {200, 120, 128, 100}, {7, 4, 4, 4}, {34, 4, 4, 4}, {12, 5, 5, 4}, {9, 4, 4, 3},
		{3, 8, 16, 3}, {0, 2, 4, 0}, {1, 2, 4, 1}, {7, 2, 4, 2}, {7, 2, 8, 7}, {11, 5, 5, 4},
	} {
		if got := ReaderCount(c.partitions, c.want, c.limit); got != c.readers {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
