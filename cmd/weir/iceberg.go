package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	_ "github.com/weirlake/weir/iceberg/glue"
	_ "github.com/weirlake/weir/iceberg/rest"
	"github.com/weirlake/weir/table"
)

const catalogUsage = "`URL` of the mirror's entry in a catalog: " +
	"glue://?table=DB.NAME or https://HOST/PATH?table=NS.NAME"

func newIcebergCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "iceberg TABLE",
		Short: "Publish the table as an Iceberg table too",
		Long: `Iceberg switches the table's Iceberg mirror on, brings it up to date and prints its
location. Every write then keeps it so. Run it again after another engine's commit.`,
		Example: `  weir iceberg ./orders
  weir iceberg s3://lake/orders --catalog 'glue://?table=shop.orders'`,
	}
	catalog := cmd.Flags().String("catalog", "", catalogUsage+`; "" for none`)
	off := cmd.Flags().Bool("off", false, "switch the mirror off, and delete it")
	cmd.MarkFlagsMutuallyExclusive("catalog", "off")
	job := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		change := table.Alteration{Iceberg: new(!*off)}
		if cmd.Flags().Changed("catalog") {
			change.Catalog = catalog
		}
		if err := t.Alter(ctx, change); err != nil {
			return nil, "", err
		}
		if *off {
			return map[string]string{"location": ""}, "the table has no Iceberg mirror", nil
		}
		location, err := t.SyncMirror(ctx)
		if errors.Is(err, table.ErrMirrorWritten) {
			cmd.PrintErrln("weir: warning:", err)
			err = nil
		}
		return map[string]string{"location": location}, "the Iceberg mirror is up to date at " + location, err
	}
	return onTable(cmd, (*tableFlags).addRead, job)
}
