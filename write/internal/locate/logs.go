package locate

import (
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/verdict"
)

// This file has what logs add to the join.

// A ghost is a row of a base file that a log has deleted. Spark's indexes read only
// base files, so they must not find its key in a second one of the partition.
type ghost struct {
	row storedRow
	// at is where the arena has the key. Its ordering value is the least with which
	// a logged row is sure to replace the ghost.
	at int
	// earlier is the place of the key's previous ghost + 1, or 0.
	earlier int32
}

func (r *resolver) addGhost(w *winner, k keyed.Spooled) {
	r.ghosts = append(r.ghosts, ghost{row: storedRow{k.Holder(), k.Row()}, at: r.keep(k), earlier: w.ghost})
	w.ghost = int32(len(r.ghosts))
}

// settleGhosts deals with a key's ghosts in the partition that it is about to be
// inserted in. It reports whether the new row has taken the place of one. Otherwise
// their groups get new base files.
func (r *resolver) settleGhosts(w *winner, layers []keyed.Spooled, partition int32) (replaced bool) {
	var ghosts []ghost
	for next := w.ghost; next != 0; next = r.ghosts[next-1].earlier {
		if g := r.ghosts[next-1]; r.join.partitions[g.row.group] == partition {
			ghosts = append(ghosts, g)
		}
	}
	// A partial row would take values from the ghost.
	whole := !layers[len(layers)-1].Has(keyed.Partial)
	if len(ghosts) == 1 && whole && r.outranks(layers[0], ghosts[0]) {
		old := ghosts[0].row
		r.join.verdicts.Groups[old.group].Returning.Add(1)
		r.addLayers(verdict.Verdict{Kind: verdict.Replace, Group: old.group, OldRow: old.row}, layers)
		return true
	}
	for _, g := range ghosts {
		r.drop(layers[0], g.row)
		r.join.verdicts.Groups[g.row.group].MarkNeedsBase()
	}
	return false
}

// outranks reports whether readers would prefer a logged row to a ghost.
func (r *resolver) outranks(k keyed.Spooled, g ghost) bool {
	least := r.orderingAt(g.at)
	if len(least) == 0 {
		return len(k.Ordering()) == 0
	}
	return !ordering.IsLate(k.Ordering(), least)
}

// rememberDropped keeps the key of a dropped row for a log.
func (r *resolver) rememberDropped(k keyed.Spooled, old storedRow) {
	r.out.AddDroppedKey(old.group, old.row, k.Key())
	if old.row < 0 || len(k.Key()) > keyed.MaxBytes { // a key that long has been cut
		r.join.verdicts.Groups[old.group].MarkNeedsBase()
	}
}
