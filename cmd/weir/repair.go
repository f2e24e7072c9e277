package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

func newRepairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair TABLE",
		Short: "Accept the loss of files, so that the table can be used again",
		Long: `Repair lists the table's files that are missing from storage, and asks before it
goes on. The rows of a lost base file then leave the table for good, so put back
first what you have a copy of.`,
		Example: "  weir repair ./orders",
	}
	confirm := addConfirmation(cmd)
	repair := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		const whole = "nothing to do: no file is missing"
		damage, err := t.Damage(ctx)
		if err != nil || damage == nil {
			return damage, whole, err
		}
		if err := confirm("The table has lost these files:\n" + damageText(damage)); err != nil {
			return nil, "", err
		}
		damage, err = t.Repair(ctx)
		if err != nil || damage == nil {
			return damage, whole, err
		}
		return damage, "repaired the table, without these files:\n" + damageText(damage), nil
	}
	return onTable(cmd, (*tableFlags).addRead, repair)
}

func damageText(d *table.Damage) string {
	var lines []string
	for _, f := range d.Files {
		rows := "its rows"
		if f.Rows > 0 {
			rows = count(f.Rows, "row")
		}
		line := fmt.Sprintf("  %s: gives up %s", f.Path, rows)
		if f.Older != "" {
			line += "; an older version stays in " + f.Older + " until it is cleaned"
		}
		lines = append(lines, line)
	}
	for _, path := range d.Tombstones {
		lines = append(lines, "  "+path+": forgets deletes, so a late change can bring a deleted row back")
	}
	for _, path := range d.Rebuildable {
		lines = append(lines, "  "+path+": is made anew, at no cost in rows")
	}
	return strings.Join(lines, "\n")
}
