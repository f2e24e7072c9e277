package kafka_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirlake/weir/source/kafka"
)

var badMessages = []string{
	``, `not json`, `[1]`, `{"id":5,"n":5`, `{"id":5,"n":5} {}`, `{"n":5}`, `{"id":null,"n":5}`, `{"id":5}`, `{"id":5,"n":"five"}`,
	`{"id":5,"n":1.5}`, `{"id":5,"n":5,"no-name":1}`, `{"id":5,"n":5,"N":1}`, "{\"id\":5,\"n\":5,\"zone\":\"\xff\"}",
	`{"id":5,"n":5,"zone":"` + strings.Repeat("z", 300) + `"}`,
	`{"id":5,"n":5,"deep":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`,
}

const first, second, third = `{"id":1,"n":1,"zone":"a"}`, `{"id":2,"n":2,"zone":"a"}`, `{"id":3,"n":3,"zone":"a"}`

func newZonedRig(t *testing.T) *rig {
	r := newRig(t, 1)
	r.options.Config.OrderBy, r.options.Config.PartitionBy = []string{"n"}, []string{"zone"}
	r.send(0, first)
	r.mustDrain()
	return r
}

func TestBadMessageStopsTheStream(t *testing.T) {
	for _, bad := range badMessages {
		t.Run(bad[:min(len(bad), 30)], func(t *testing.T) {
			r := newZonedRig(t)
			r.send(0, second, bad, third)
			_, err := r.drain()
			if stopped, ok := errors.AsType[*kafka.MessageError](err); !ok || stopped.Offset != 2 || len(err.Error()) > 1000 {
				t.Fatalf("got %.2000v", err)
			}
			r.expect(first, second)
		})
	}
}

func TestDeadLetters(t *testing.T) {
	r := newZonedRig(t)
	r.options.DeadLetters = filepath.Join(t.TempDir(), "bad.jsonl")
	r.must(os.WriteFile(r.options.DeadLetters, []byte(`{"cut short`), 0o600))
	r.send(0, second)
	r.send(0, badMessages...)
	r.send(0, third)
	r.mustDrain()
	r.mustDrain()
	r.expect(first, second, third)

	text, err := os.ReadFile(r.options.DeadLetters)
	r.must(err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
	offsets := map[int]bool{}
	for _, line := range lines {
		var letter struct {
			Offset int
			Error  string
			Value  []byte
		}
		r.must(json.Unmarshal([]byte(line), &letter))
		if offsets[letter.Offset] = true; string(letter.Value) != badMessages[letter.Offset-2] || letter.Error == "" {
			t.Errorf("letter: %.200s", line)
		}
	}
	if len(lines) != len(badMessages) || len(offsets) != len(badMessages) {
		t.Errorf("%d letters of %d messages, want %d", len(lines), len(offsets), len(badMessages))
	}
}

func TestBadMessagesShapeNoTable(t *testing.T) {
	r := newRig(t, 1)
	r.options.DeadLetters = filepath.Join(t.TempDir(), "bad.jsonl")
	r.send(0, `{"stray":1}`, `{`, `{"id":1,"price":12}`, `{"other":1}`, `{"id":2,"price":12.5}`)
	r.mustDrain()
	r.expect(`{"id":1,"price":12.0}`, `{"id":2,"price":12.5}`)
}
