package kafka_test

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirlake/weir/source/kafka"
)

var badMessages = []string{
	``, `not json`, `[1]`, `{"id":5,"n":5`, `{"id":5,"n":5} {}`, "\x00\x00\x00\x00\x01",
	`{"n":5}`, `{"id":null,"n":5}`, `{"id":5}`,
	`{"id":5,"n":"five"}`, `{"id":5,"n":1.5}`, `{"id":"007","n":5}`, `{"id":5,"n":5,"N":1}`,
	"{\"id\":5,\"n\":5,\"zone\":\"\xff\"}",
	`{"id":5,"n":5,"zone":"` + strings.Repeat("z", 300) + `"}`,
	`{"id":5,"n":5,"zone":"` + strings.Repeat("z", 300) + `","new":1}`,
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
			stopped, ok := errors.AsType[*kafka.MessageError](err)
			if !ok || stopped.Offset != 2 || len(err.Error()) > 1000 {
				t.Fatalf("got %.2000v", err)
			}
			r.expect(first, second)
		})
	}
}

func TestDeadLetters(t *testing.T) {
	r := newZonedRig(t)
	r.keepDeadLetters()
	r.must(os.WriteFile(r.options.DeadLetters, []byte(`{"cut short`), 0o600))
	r.send(0, second)
	r.send(0, badMessages...)
	r.send(0, third)
	var counted int64
	for _, c := range append(r.mustDrain(), r.mustDrain()...) {
		counted += c.DeadLetters
	}
	if counted != int64(len(badMessages)) {
		t.Errorf("the commits count %d dead letters", counted)
	}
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
		offsets[letter.Offset] = true
		if string(letter.Value) != badMessages[letter.Offset-2] || letter.Error == "" {
			t.Errorf("letter: %.200s", line)
		}
	}
	if len(lines) != len(badMessages) || len(offsets) != len(badMessages) {
		t.Errorf("%d letters of %d messages, want %d", len(lines), len(offsets), len(badMessages))
	}
}

func TestBadMessagesShapeNoTable(t *testing.T) {
	r := newRig(t, 1)
	r.keepDeadLetters()
	r.send(0, `{"stray":1}`, `{`, `{"id":1,"price":12}`, `{"other":1}`, `{"id":2,"price":12.5}`)
	r.mustDrain()
	r.expect(`{"id":1,"price":12.0}`, `{"id":2,"price":12.5}`)
}

func TestOnlyBadMessages(t *testing.T) {
	r := newRig(t, 2)
	r.keepDeadLetters()
	r.send(0, first, second)
	r.send(1, third)
	r.options.Config.Key = []string{"idd"}
	r.expectFailure(kafka.ErrAllBad, "3 in a row", `"idd"`)
	if err := r.follow()(); !errors.Is(err, kafka.ErrAllBad) {
		t.Fatalf("without an end, got %v", err)
	}
	r.expectNoTable()

	r.options.Config.Key = []string{"id"}
	r.mustDrain()
	r.expect(first, second, third)
}

func TestWrongFormatPassesNoMessage(t *testing.T) {
	r := newRig(t, 1)
	r.keepDeadLetters()
	r.send(0, first)
	r.mustDrain()
	r.send(0, second)
	r.options.Checkpoint, r.options.Debezium = "another", new(kafka.Debezium)
	r.expectFailure(kafka.ErrAllBad, "not a Debezium change")
	r.options.Debezium = nil
	r.mustDrain()
	r.expect(first, second)
}

func TestLongRunOfBadMessages(t *testing.T) {
	r := newZonedRig(t)
	r.keepDeadLetters()
	r.send(0, "one is no run")
	r.mustDrain()
	r.send(0, slices.Repeat([]string{"?"}, 10_000)...)
	r.expectFailure(kafka.ErrAllBad, "10000 in a row")
	r.send(0, second)
	r.mustDrain()
	r.expect(first, second)
}

func TestTableRefusesEveryRow(t *testing.T) {
	tooLong := `{"id":5,"n":5,"zone":"` + strings.Repeat("z", 300) + `"}`
	r := newZonedRig(t)
	r.keepDeadLetters()
	r.send(0, tooLong)
	r.mustDrain() // one is no run

	other := newRigBeside(r)
	other.send(0, tooLong, tooLong)
	other.expectFailure(kafka.ErrAllBad, "2 in a row", "the table refuses")
	other.options.Checkpoint = "without an end"
	if err := other.follow()(); !errors.Is(err, kafka.ErrAllBad) {
		t.Fatalf("without an end, got %v", err)
	}
	r.expect(first)
}

// newRigBeside returns a rig with the same table, and a new topic and checkpoint.
func newRigBeside(r *rig) *rig {
	other := *r
	other.startCluster(1)
	other.options.Checkpoint = "another"
	return &other
}
