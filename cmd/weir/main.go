// Weir upserts files into Apache Hudi tables, and reads and maintains those tables.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	_ "github.com/weirlake/weir/store/azure"
	_ "github.com/weirlake/weir/store/gcs"
	_ "github.com/weirlake/weir/store/s3"
)

// version is set by "make dist".
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe then is an error like any other, and cannot cut a write short.
	signal.Ignore(syscall.SIGPIPE)
	tuneCollector()
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run executes a command line and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// What fails before this hook is the command line itself.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		err := cmd.ValidateFlagGroups()
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !parsed {
		err = usageError{err}
	}
	return report(ctx, cmd, err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Upsert into Apache Hudi tables",
		Long: `Weir upserts rows into Apache Hudi tables.

A TABLE is a directory, s3://bucket/path, gs://bucket/path or azblob://container/path.`,
		Example: `  weir upsert ./orders orders.csv --key id --order-by updated_at
  weir scan ./orders --format jsonl`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newUpsertCommand(),
		newAppendCommand(),
		newDeleteCommand(),
		newUpdateCommand(),
		newImportCommand(),
		newStreamCommand(),
		newScanCommand(),
		newVerifyCommand(),
		newOverwriteCommand(),
		newDropPartitionCommand(),
		newCompactCommand(),
		newInfoCommand(),
		newTimelineCommand(),
		newCleanCommand(),
		newSavepointCommand(),
		newRestoreCommand(),
		newRepairCommand(),
		newAdoptCommand(),
		newAlterCommand(),
		newIcebergCommand(),
	)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
