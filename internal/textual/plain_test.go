package textual

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestPlainFloatAgreesWithTheGeneralWay(t *testing.T) {
	const trials = 100_000
	rng := rand.New(rand.NewPCG(1, 2))
	taken := 0
	for i := range trials {
		v := rng.Float64() * math.Pow10(rng.IntN(20)-5)
		if i%8 == 0 {
			v = math.Ldexp(1, rng.IntN(60)-10) // where the gap between floats changes
		}
		text := []byte(strconv.FormatFloat(v, 'f', []int{-1, rng.IntN(20)}[i/8%2], 64))
		if i%3 == 0 {
			text[len(text)-1] = byte('0' + rng.IntN(10))
		}
		got, _, _, ok := plainFloat(string(text))
		if !ok {
			continue
		}
		taken++
		var n number
		want, err := strconv.ParseFloat(string(text), 64)
		if err != nil || got != want || !n.scan(string(text), '.') || !n.survivesFloat(64) {
			t.Fatalf("%s gave %v, want %v", text, got, want)
		}
	}
	if taken < trials/2 {
		t.Errorf("only %d numbers took the quick way", taken)
	}
}
