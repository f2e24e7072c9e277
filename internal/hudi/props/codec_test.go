package props

import "testing"

func TestMissesKey(t *testing.T) {
	for text, want := range map[string]bool{
		"=x":              true,
		"\n=x":            true,
		"a=b\n \t\f:x":    true,
		"a=b\r=x":         true,
		"a=b\\\n\n=x":     true,
		"a\\\n =b":        false,
		"a==b\n \n\\=c:d": false,
		"":                false,
	} {
		if got := missesKey([]byte(text)); got != want {
			t.Errorf("missesKey(%q) = %v", text, got)
		}
	}
}
