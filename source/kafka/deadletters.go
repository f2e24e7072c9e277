package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// deadLetters is a file of bad messages. A letter is synced before the offset
// that passes it is committed, so a crash can repeat one but never lose it.
type deadLetters struct {
	file *os.File

	mu       sync.Mutex
	written  map[address]bool // since the last commit, so that a new session repeats none
	unsynced bool
}

// letter is one line of the file. Bytes are base64, since they may be anything.
type letter struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Error     string `json:"error"`
	Key       []byte `json:"key"`
	Value     []byte `json:"value"`
}

func openDeadLetters(path string) (*deadLetters, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("dead letters: %w", err)
	}
	if err := errors.Join(endLine(file), syncDirectory(filepath.Dir(path))); err != nil {
		return nil, fmt.Errorf("dead letters: %w", errors.Join(err, file.Close()))
	}
	return &deadLetters{file: file, written: map[address]bool{}}, nil
}

// endLine keeps a line that a crash cut short from spoiling the next.
func endLine(file *os.File) error {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	if err == nil && last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	return err
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d *deadLetters) add(r *kgo.Record, cause error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := address{r.Partition, r.Offset}
	if d.written[at] {
		return nil
	}
	line := letter{r.Topic, r.Partition, r.Offset, cause.Error(), r.Key, r.Value}
	if err := json.NewEncoder(d.file).Encode(line); err != nil {
		return fmt.Errorf("dead letters: %w", err)
	}
	d.written[at] = true
	d.unsynced = true
	return nil
}

// sync makes the letters durable. A nil d has none.
func (d *deadLetters) sync() error {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.unsynced {
		return nil
	}
	if err := d.file.Sync(); err != nil {
		return fmt.Errorf("dead letters: %w", err)
	}
	d.unsynced = false
	return nil
}

// forget drops the addresses that no session will read again. A nil d has none.
func (d *deadLetters) forget(committed offsets) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.written, func(a address, _ bool) bool {
		return a.offset < committed.Partitions[a.partition].Next
	})
}

// maxBadRun is how many bad messages in a row end a stream that has dead letters.
const maxBadRun = 10_000

// badRun is the bad messages since the last good one.
type badRun struct {
	count    int64
	last     error
	everGood bool // in this run of the stream, or in an earlier one
}

func (b *badRun) add(c *chunk) {
	if c.rows != nil {
		*b = badRun{everGood: true}
	} else if c.tally.deadLetters > 0 {
		b.count += c.tally.deadLetters
		b.last = c.lastBad
	}
}

func (b *badRun) onlyBad() bool { return b.count > 0 && !b.everGood }

func (b *badRun) err() error {
	// The cause is not wrapped: a *MessageError would say that dead letters could help.
	return fmt.Errorf("%w: %d in a row went to the dead letters; the last is %s", ErrAllBad, b.count, b.last.Error())
}
