package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/source/files"
)

// deadLetters appends the bad rows of files to a file of JSON Lines, which the first one creates.
type deadLetters struct {
	path string
	// dryRun only counts them.
	dryRun bool
	file   *os.File
	count  int64
}

type deadLetter struct {
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
	Row   *int64 `json:"row,omitempty"`
	Error string `json:"error"`
	// Value is base64, as in a stream's dead letters, since it may not be Unicode.
	Value []byte `json:"value,omitempty"`
}

// add writes at once, so that a full disk fails the write before it commits.
func (d *deadLetters) add(row files.BadRow) (err error) {
	d.count++
	if d.dryRun {
		return nil
	}
	letter := deadLetter{File: row.File, Line: row.Line, Error: row.Err.Error(), Value: []byte(row.Text)}
	if row.Line == 0 {
		letter.Row = &row.Row
	}
	if d.file == nil {
		d.file, err = os.OpenFile(d.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = json.NewEncoder(d.file).Encode(letter)
	}
	if err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	return nil
}

// close only warns, since an error would make a durable commit look failed.
func (d *deadLetters) close(cmd *cobra.Command) {
	if d.file == nil {
		return
	}
	var err error
	if info, statErr := d.file.Stat(); statErr == nil && info.Mode().IsRegular() { // a pipe cannot be synced
		err = d.file.Sync()
	}
	if err := errors.Join(err, d.file.Close()); err != nil {
		cmd.PrintErrln("weir: warning: writing dead letters:", err)
	}
}
