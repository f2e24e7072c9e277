// Command driver gives the interop tests what the weir command does not offer.
//
//	driver apply < PLAN    commits the writes of a JSON plan through one open table
//	driver contend URL NAME PAUSE    writes to shared keys until its input closes
//	driver copy FROM TO    scans one table into Go structs and upserts them into another
//	driver launch URL FILE    holds a job open until its input closes
//	driver work URL JOB < TASK    runs one task of a job
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	_ "github.com/weirlake/weir/store/azure"
	_ "github.com/weirlake/weir/store/s3"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "apply":
		return apply(ctx)
	case len(args) == 4 && args[0] == "contend":
		return contend(ctx, args[1], args[2], args[3])
	case len(args) == 3 && args[0] == "copy":
		return copyStructs(ctx, args[1], args[2])
	case len(args) == 3 && args[0] == "launch":
		return launch(ctx, args[1], args[2])
	case len(args) == 3 && args[0] == "work":
		return work(ctx, args[1], args[2])
	}
	return errors.New("usage: driver apply | driver contend URL NAME PAUSE | driver copy FROM TO | " +
		"driver launch URL FILE | driver work URL JOB")
}
