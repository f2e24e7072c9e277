package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

// A rewriteFunc takes the arguments after TABLE.
type rewriteFunc func(context.Context, *table.Table, []string, *table.WriteOptions) (*table.Result, error)

// rewrite completes a command that commits without input.
func rewrite(cmd *cobra.Command, write rewriteFunc) *cobra.Command {
	var options table.WriteOptions
	addDryRun(cmd, &options)
	job := func(ctx context.Context, t *table.Table, args []string) (any, string, error) {
		began := time.Now()
		bar := newProgressBar(cmd, nil)
		defer bar.clear()
		options.Progress = bar.update
		result, err := write(ctx, t, args, &options)
		if err != nil {
			return nil, "", err
		}
		return result, summary(result, time.Since(began)), nil
	}
	return onTable(cmd, (*tableFlags).addWrite, job)
}

func newDropPartitionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drop-partition TABLE PATH...",
		Short:   "Remove partitions, and those below them",
		Example: "  weir drop-partition ./orders country=NO",
	}
	job := func(ctx context.Context, t *table.Table, paths []string, opts *table.WriteOptions) (*table.Result, error) {
		return t.DropPartitions(ctx, paths, opts)
	}
	return rewrite(cmd, job)
}

func newCompactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "compact TABLE",
		Short:   "Fold logs into base files, and rewrite small files as fewer files",
		Example: "  weir compact ./orders --dry-run",
	}
	job := func(ctx context.Context, t *table.Table, _ []string, opts *table.WriteOptions) (*table.Result, error) {
		return t.Compact(ctx, opts)
	}
	return rewrite(cmd, job)
}

func newCleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean TABLE",
		Short: "Roll back dead writes, delete replaced files and archive the timeline",
		Long: `Clean does now what writes do after every tenth commit. A replaced file stays
until both limits have passed; 0 switches one off.`,
		Example: "  weir clean ./orders --keep-commits 2 --keep-for 1h",
	}
	var keep table.Retention
	cmd.Flags().IntVar(&keep.Commits, "keep-commits", 0,
		"commits for which a replaced file stays (default: the table's, usually 10)")
	cmd.Flags().DurationVar(&keep.Age, "keep-for", 0,
		"time for which a replaced file stays (default: the table's, usually 15m)")
	job := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		if !cmd.Flags().Changed("keep-commits") {
			keep.Commits = t.Retention().Commits
		}
		if !cmd.Flags().Changed("keep-for") {
			keep.Age = t.Retention().Age
		}
		return runUpkeep(ctx, t, keep)
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}

func runUpkeep(ctx context.Context, t *table.Table, keep table.Retention) (any, string, error) {
	rolledBack, err := t.Rollback(ctx)
	diskFull := errors.Is(err, syscall.ENOSPC)
	if err != nil && !diskFull {
		return nil, "", err
	}
	cleaned, err := t.Clean(ctx, &keep)
	if err == nil && diskFull {
		// A rollback needs room, which the clean has made.
		rolledBack, err = t.Rollback(ctx)
	}
	if err != nil {
		return nil, "", err
	}
	archived, err := t.Archive(ctx)
	result := map[string]any{
		"rolled_back": len(rolledBack), "files": cleaned.Files, "bytes": cleaned.Bytes, "archived": archived,
	}
	text := fmt.Sprintf("rolled back %s, deleted %s (%s), archived %s",
		count(len(rolledBack), "write"), count(cleaned.Files, "file"), size(cleaned.Bytes), count(archived, "instant"))
	return result, text, err
}

func newSavepointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "savepoint TABLE [INSTANT]",
		Short: "Keep the table as a commit left it, by default the latest",
		Example: `  weir savepoint ./orders --comment 'before the backfill'
  weir savepoint ./orders 20300131120000000 --delete`,
	}
	comment := cmd.Flags().String("comment", "", "a note to store with the savepoint")
	remove := cmd.Flags().Bool("delete", false, "delete the savepoint at INSTANT")
	cmd.MarkFlagsMutuallyExclusive("comment", "delete")
	job := func(ctx context.Context, t *table.Table, args []string) (any, string, error) {
		instant := strings.Join(args, "")
		if !*remove {
			instant, err := t.Savepoint(ctx, instant, *comment)
			return map[string]string{"instant": instant}, "savepoint " + instant, err
		}
		if instant == "" {
			return nil, "", usagef("--delete needs an INSTANT")
		}
		return map[string]string{"deleted": instant}, "deleted savepoint " + instant, t.DeleteSavepoint(ctx, instant)
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore TABLE INSTANT",
		Short:   "Go back to a savepoint, deleting the later commits for good",
		Example: "  weir restore ./orders 20300131120000000 --yes",
	}
	confirm := addConfirmation(cmd)
	job := func(ctx context.Context, t *table.Table, args []string) (any, string, error) {
		if err := confirm("This deletes every commit after " + args[0] + " for good."); err != nil {
			return nil, "", err
		}
		undone, err := t.Restore(ctx, args[0])
		return map[string]any{"instant": args[0], "deleted": append([]string{}, undone...)},
			fmt.Sprintf("restored %s, deleting %s", args[0], count(len(undone), "commit")), err
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}

func newAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "adopt TABLE",
		Short:   "Delete a metadata table that is damaged, or has indexes that Weir cannot keep",
		Example: "  weir adopt s3://lake/orders",
	}
	confirm := addConfirmation(cmd)
	job := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		found, err := t.MetadataTable(ctx)
		if err != nil || found == nil {
			return found, "nothing to do: the table has no metadata table", err
		}
		what := fmt.Sprintf("the metadata table (%s; %s, %s)",
			strings.Join(found.Indexes, ", "), count(found.Files, "file"), size(found.Bytes))
		const duty = "Spark's next write builds it anew, without secondary and expression indexes."
		if err := confirm("This deletes " + what + ". It holds indexes, and no rows.\n" + duty); err != nil {
			return nil, "", err
		}
		found, err = t.Adopt(ctx)
		return found, "deleted " + what + ". " + duty, err
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}

// addConfirmation adds --yes, and returns a function that asks unless it is set.
func addConfirmation(cmd *cobra.Command) func(consequence string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return func(consequence string) error {
		if *yes {
			return nil
		}
		cmd.PrintErr(consequence + "\nGo on? [y/N] ")
		answers := make(chan string, 1)
		go func() {
			answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer means no
			answers <- strings.ToLower(strings.TrimSpace(answer))
		}()
		select {
		case <-cmd.Context().Done():
			return context.Cause(cmd.Context())
		case answer := <-answers:
			if !slices.Contains([]string{"y", "yes"}, answer) {
				return errors.New("nothing was changed: answer yes, or pass --yes")
			}
			return nil
		}
	}
}
