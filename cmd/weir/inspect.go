package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/table"
)

// shownPartitions keeps info to a screen or two. --json has them all.
const shownPartitions = 20

// A tableJob takes the arguments after TABLE. It returns its result for --json and as text.
type tableJob func(ctx context.Context, t *table.Table, args []string) (result any, text string, err error)

// onTable completes a command that does a job on an existing table.
func onTable(cmd *cobra.Command, addFlags func(*tableFlags, *cobra.Command), job tableJob) *cobra.Command {
	flags, out := new(tableFlags), newPrinter(cmd)
	addFlags(flags, cmd)
	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.with(cmd, args[0], func(ctx context.Context, t *table.Table) error {
			result, text, err := job(ctx, t, args[1:])
			if err != nil {
				return err
			}
			return out.print(result, text)
		})
	}
	return cmd
}

func newVerifyCommand() *cobra.Command {
	return onTable(&cobra.Command{
		Use:   "verify TABLE",
		Short: "Read the whole table and check it",
		Long: `Verify checks that every committed file exists at its size, that keys are unique,
that statistics, key ranges and bloom filters are true, and that no dictionary
keeps a deleted value.`,
		Example: "  weir verify ./orders",
	}, (*tableFlags).addRead, func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		return map[string]bool{"ok": true}, "ok", t.Verify(ctx)
	})
}

func newTimelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "timeline TABLE",
		Short:   "List commits and upkeep, oldest first",
		Example: "  weir timeline ./orders --archived",
	}
	archived := cmd.Flags().Bool("archived", false, "list archived instants too")
	job := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		instants, err := t.Timeline(ctx, *archived)
		return instants, instantsText(instants), err
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}

func newInfoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "info TABLE",
		Short:   "Show settings, columns, partitions and the last commits",
		Example: "  weir info ./orders --json",
	}
	job := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		info, err := t.Info(ctx)
		if err != nil {
			return nil, "", err
		}
		columns := aligned(func(w io.Writer) {
			_, _ = fmt.Fprintln(w, "COLUMN\tTYPE")
			for _, f := range t.Schema().Fields() {
				_, _ = fmt.Fprintf(w, "%s\t%s\n", f.Name, textual.TypeName(f.Type))
			}
		})
		parts := []string{settingsText(info), columns, partitionsText(info.Partitions), instantsText(info.Commits)}
		return info, strings.Join(parts, "\n\n"), nil
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}

// aligned lines up the tab-separated cells that write makes. Its writer cannot fail.
func aligned(write func(io.Writer)) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	write(w)
	_ = w.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}

func settingsText(info *table.Info) string {
	return aligned(func(w io.Writer) {
		printSettings(w, info.Config, info.Retention)
		line := linesTo(w)
		line("size", count(info.Rows, "row"), count(info.Files, "file"), size(info.Bytes))
		if info.Logs > 0 {
			line("logs", count(info.Logs, "file"), "the oldest from "+info.OldestLog.Format(time.RFC3339))
		}
		line("savepoints", info.Savepoints...)
		for _, name := range slices.Sorted(maps.Keys(info.Checkpoints)) {
			line("checkpoint", name+" = "+info.Checkpoints[name])
		}
		line("read only", info.Unwritable)
	})
}

func partitionsText(partitions []table.Partition) string {
	return aligned(func(w io.Writer) {
		_, _ = fmt.Fprintln(w, "PARTITION\tROWS\tFILES\tSIZE\tSMALLEST\tLARGEST")
		for _, p := range partitions[:min(len(partitions), shownPartitions)] {
			smallest, largest := p.Bytes, int64(0)
			for _, f := range p.Files {
				smallest, largest = min(smallest, f.Bytes), max(largest, f.Bytes)
			}
			_, _ = fmt.Fprintf(w, "%s/\t%d\t%d\t%s\t%s\t%s\n", p.Path, p.Rows, len(p.Files), size(p.Bytes),
				size(smallest), size(largest))
		}
		if more := len(partitions) - shownPartitions; more > 0 {
			_, _ = fmt.Fprintf(w, "and %d more, which --json lists\n", more)
		}
	})
}

func instantsText(instants []table.Instant) string {
	return aligned(func(w io.Writer) {
		_, _ = fmt.Fprintln(w, "INSTANT\tACTION\tSTATE\tCHANGES")
		for _, i := range instants {
			var changes string
			if i.Operation != "" {
				changes = fmt.Sprintf("%s: %d inserted, %d updated, %d deleted; %s, %s",
					strings.ToLower(i.Operation), i.Inserted, i.Updated, i.Deleted, count(i.Files, "file"),
					size(i.Bytes))
			}
			if i.Archived {
				i.State = "archived"
			}
			_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", i.Instant, i.Action, i.State, changes)
		}
	})
}
