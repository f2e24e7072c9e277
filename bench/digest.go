package main

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/zeebo/xxh3"
)

// A digest identifies a set of rows, whatever their order, their batches or
// the Arrow layout that a reader chose for them.
type digest struct {
	Rows int64
	Sum  uint64
}

const nullHash = 0x6e756c6c6e756c6c

func hashString(s string) uint64 { return xxh3.HashString(s) }

// chain folds a value into the hash of the values before it.
func chain(hash, value uint64) uint64 { return mix(hash*31 + value + 1) }

// digestOf reads the scenario's columns, by name, and releases the reader.
func digestOf(rows array.RecordReader, s scenario) (digest, error) {
	defer rows.Release()
	var d digest
	for rows.Next() {
		batch := rows.RecordBatch()
		columns := make([]arrow.Array, len(s.columns))
		for i, c := range s.columns {
			found := batch.Schema().FieldIndices(c.name)
			if len(found) != 1 {
				return d, fmt.Errorf("column %s is there %d times", c.name, len(found))
			}
			columns[i] = batch.Column(found[0])
		}
		hash, err := tupleHasher(columns)
		if err != nil {
			return d, err
		}
		for i := range int(batch.NumRows()) {
			d.Sum += hash(i)
		}
		d.Rows += batch.NumRows()
	}
	return d, rows.Err()
}

// A hasher returns the hash of the value at an index.
type hasher func(int) uint64

func tupleHasher(columns []arrow.Array) (hasher, error) {
	members := make([]hasher, len(columns))
	for i, c := range columns {
		var err error
		members[i], err = newHasher(c)
		if err != nil {
			return nil, err
		}
	}
	return func(i int) (hash uint64) {
		for _, member := range members {
			hash = chain(hash, member(i))
		}
		return hash
	}, nil
}

func newHasher(a arrow.Array) (hasher, error) {
	value, err := valueHasher(a)
	if err != nil || a.NullN() == 0 {
		return value, err
	}
	return func(i int) uint64 {
		if a.IsNull(i) {
			return nullHash
		}
		return value(i)
	}, nil
}

func integers[T ~int32 | ~int64](values []T) hasher {
	return func(i int) uint64 { return uint64(values[i]) }
}

func valueHasher(a arrow.Array) (hasher, error) {
	switch a := a.(type) {
	case *array.Int32:
		return integers(a.Values()), nil
	case *array.Int64:
		return integers(a.Values()), nil
	case *array.Timestamp:
		return integers(a.Values()), nil
	case *array.Float32:
		return func(i int) uint64 { return uint64(math.Float32bits(a.Value(i))) }, nil
	case *array.Float64:
		return func(i int) uint64 { return math.Float64bits(a.Value(i)) }, nil
	case *array.Boolean:
		return func(i int) uint64 { return hashString(a.ValueStr(i)) }, nil
	case interface{ Value(int) decimal128.Num }:
		return func(i int) uint64 { return chain(uint64(a.Value(i).HighBits()), a.Value(i).LowBits()) }, nil
	case interface{ Value(int) string }:
		return func(i int) uint64 { return hashString(a.Value(i)) }, nil
	case *array.Dictionary:
		entry, err := newHasher(a.Dictionary())
		return func(i int) uint64 { return entry(a.GetValueIndex(i)) }, err
	case *array.Struct:
		members := make([]arrow.Array, a.NumField())
		for i := range members {
			members[i] = a.Field(i)
		}
		return tupleHasher(members)
	case array.ListLike:
		element, err := newHasher(a.ListValues())
		return func(i int) (hash uint64) {
			for at, end := a.ValueOffsets(i); at < end; at++ {
				hash = chain(hash, element(int(at)))
			}
			return hash
		}, err
	}
	return nil, fmt.Errorf("no scenario has a column of type %s", a.DataType())
}
