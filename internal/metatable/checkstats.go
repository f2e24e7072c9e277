package metatable

import (
	"context"
	"maps"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/predicate"
)

// A claim is what a record of statistics must allow for.
type claim struct {
	// of names the file.
	of, column string
	// low and high are as unwrap gives them, or nil if the footers do not say.
	low, high any
	hasNull   bool
}

func (c *checker) checkStats(ctx context.Context) error {
	if !c.layout.data.Properties().HasIndex(props.ColumnStatsIndex) {
		return nil
	}
	current, err := schema.FromAvro(c.schema)
	if err != nil {
		return err
	}
	columns, against := c.layout.indexedColumns(current)
	if against != nil || current.Writable() != nil {
		return nil // Weir neither writes such statistics nor knows how they are spelled
	}
	// The index is read once for as many files as fit a quarter of the budget.
	const claimBytes = 512
	atOnce := max(filesPerBlock, int(c.Budget.Total()/4/claimBytes)/len(columns))
	for files := range slices.Chunk(fileview.BaseFiles(c.live), atOnce) {
		claims, err := fanout.Map(files, func(f fileview.File) ([]claim, error) { return c.claimsOf(ctx, f, columns) })
		if err != nil {
			return err
		}
		ofFiles, ofPartitions := map[string][]claim{}, map[string][]claim{}
		for i, f := range files {
			for j, column := range columns {
				ofFiles[column.hash+fileSuffix(f)] = claims[i][j : j+1]
				key := column.hash + partitionSuffix(f.Partition)
				ofPartitions[key] = append(ofPartitions[key], claims[i][j])
			}
		}
		if err := c.checkClaims(ctx, props.ColumnStatsIndex, ofFiles); err != nil {
			return err
		}
		if err := c.checkClaims(ctx, props.PartitionStatsIndex, ofPartitions); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) claimsOf(ctx context.Context, f fileview.File, columns []column) ([]claim, error) {
	source, err := c.store().Open(ctx, f.Path(), f.Size)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }() // nothing was written
	reader, err := basefile.Open(source, f.Size)
	if err != nil {
		return nil, f.Blame(err)
	}
	var claims []claim
	for _, column := range columns {
		needs := claim{of: f.Path(), column: column.name}
		for i, rowGroup := range reader.Footer().RowGroups {
			s := reader.Summary(predicate.Column{Path: column.name, Type: column.dataType}, i)
			if rowGroup.NumRows > 0 && s.Min != nil && s.Max != nil {
				needs.include(plainValue(s.Min, column.dataType), plainValue(s.Max, column.dataType))
				needs.hasNull = needs.hasNull || !s.NoNulls
			}
		}
		claims = append(claims, needs)
	}
	return claims, nil
}

func (c *claim) include(low, high any) {
	if order, _ := compareValues(low, c.low); c.low == nil || order < 0 {
		c.low = low
	}
	if order, _ := compareValues(high, c.high); c.high == nil || order > 0 {
		c.high = high
	}
}

// plainValue spells a value of a footer as unwrap does.
func plainValue(value any, t arrow.DataType) any {
	digits, isDecimal := value.(decimal128.Num)
	if !isDecimal {
		return value
	}
	scale := int(t.(*arrow.Decimal128Type).Scale)
	return new(big.Rat).SetFrac(digits.BigInt(), decimal128.GetScaleMultiplier(scale).BigInt())
}

func (c *checker) checkClaims(ctx context.Context, index string, unmet map[string][]claim) error {
	if !c.layout.data.Properties().HasIndex(index) {
		return nil
	}
	wanted := func(key []byte) bool { return unmet[string(key)] != nil }
	err := c.each(ctx, index, wanted, func(key string, r *record) error {
		for _, needs := range unmet[key] {
			if r.Stats == nil || !r.Stats.allows(needs) {
				return untrue("has false %s for column %q of %s", index, needs.column, needs.of)
			}
		}
		delete(unmet, key)
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(unmet)) {
		// Spark stores nothing for a column that a file lacks, or for an empty file.
		if needs := unmet[key][0]; needs.low != nil {
			return untrue("lacks %s for column %q of %s", index, needs.column, needs.of)
		}
	}
	return nil
}

func (s *stats) allows(c claim) bool {
	if c.low == nil {
		return true
	}
	nullsAllowed := !c.hasNull || s.Nulls > 0
	return nullsAllowed && s.Nulls < s.Values && s.inOrder(s.unwrap(s.Min), c.low) && s.inOrder(c.high, s.unwrap(s.Max))
}

// inOrder reports whether a is at most b. Spark's own bounds can be in Java's orders, so those pass too.
func (s *stats) inOrder(a, b any) bool {
	order, ok := compareValues(a, b)
	if ok && order <= 0 {
		return true
	}
	first, isText := a.(string)
	second, bothText := b.(string)
	if !isText || !bothText {
		return false
	}
	if s.isBytes() {
		signed := func(a, b byte) int { return int(int8(a)) - int(int8(b)) }
		return slices.CompareFunc([]byte(first), []byte(second), signed) <= 0
	}
	return bloom.CompareUTF16([]byte(first), []byte(second)) <= 0
}

func (s *stats) isBytes() bool {
	branches, _ := s.Min.(map[string]any)
	return branches[wrapperName("Bytes")] != nil
}
