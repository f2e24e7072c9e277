package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

// printer writes results to standard output, for people or as JSON.
type printer struct {
	cmd    *cobra.Command
	asJSON bool
}

// newPrinter adds --json to a command.
func newPrinter(cmd *cobra.Command) *printer {
	p := &printer{cmd: cmd}
	cmd.Flags().BoolVar(&p.asJSON, "json", false, "print the result as JSON")
	return p
}

// print writes value as one line of JSON, or else the text.
func (p *printer) print(value any, text string) error {
	if p.asJSON {
		return outputError(json.NewEncoder(p.cmd.OutOrStdout()).Encode(value))
	}
	_, err := fmt.Fprintln(p.cmd.OutOrStdout(), text)
	return outputError(err)
}

// result prints the outcome of a write that started at began.
func (p *printer) result(r *table.Result, began time.Time) error {
	return p.print(r, summary(r, time.Since(began)))
}

func summary(r *table.Result, took time.Duration) string {
	counts := fmt.Sprintf("%s inserted, %s updated, %s deleted, %s late",
		humanize.Comma(r.Inserted), humanize.Comma(r.Updated), humanize.Comma(r.Deleted), humanize.Comma(r.Late))
	if r.Repeated > 0 {
		counts += "; " + count(r.Repeated, "row") + " repeated a key"
	}
	if r.Replaced > 0 {
		counts += "; " + count(r.Replaced, "file") + " replaced"
	}
	if r.LogsCompacted > 0 {
		counts += "; " + count(r.LogsCompacted, "log") + " compacted"
	}
	switch {
	case r.Replayed:
		return "nothing to commit: this checkpoint was committed before"
	case len(r.Plan) > 0:
		return planSummary(r.Plan) + "dry run, nothing committed: " + counts
	case r.Instant == "":
		return "nothing to commit: " + counts
	}
	return fmt.Sprintf("commit %s: %s; %s, %s in %s", r.Instant, counts,
		count(r.Files, "file"), size(r.BytesWritten), took.Round(time.Millisecond))
}

func planSummary(plan []table.PlannedFile) string {
	var text strings.Builder
	var total int64
	for _, f := range plan {
		action := "rewrite " + f.Replaces
		if f.Log {
			action = "add a log in " + f.Partition + "/"
		} else if f.Replaces == "" {
			action = "create a file in " + f.Partition + "/"
		}
		fmt.Fprintf(&text, "would %s (about %s)\n", action, size(f.Bytes))
		total += f.Bytes
	}
	return fmt.Sprintf("%swould write %s, about %s; ", &text, count(len(plan), "file"), size(total))
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
