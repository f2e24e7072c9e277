package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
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

	mu      sync.Mutex
	written map[address]bool // since the last commit, so that a new session repeats none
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
	if _, err = file.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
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
	if err := json.NewEncoder(d.file).Encode(letter{r.Topic, r.Partition, r.Offset, cause.Error(), r.Key, r.Value}); err != nil {
		return fmt.Errorf("dead letters: %w", err)
	}
	d.written[at] = true
	return nil
}

func (d *deadLetters) forget(committed offsets) {
	d.mu.Lock()
	defer d.mu.Unlock()
	forgetPassed(d.written, committed)
}

func forgetPassed[V any](messages map[address]V, committed offsets) {
	for a := range messages {
		if a.offset < committed.Partitions[a.partition].Next {
			delete(messages, a)
		}
	}
}
