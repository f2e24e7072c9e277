package logfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
)

// A delete block holds its version:4, a length:4 and a HoodieDeleteRecordList in Avro:
// an array of a key, a partition and an ordering value, each in a union with null.

// Delete is an entry of a delete block.
type Delete struct {
	Key []byte
	// Ordering is empty in an unconditional delete. Otherwise it has, for each ordering
	// field, a bool, an int64, a float64, a []byte or a Decimal.
	Ordering []any
}

// Decimal is a number times ten to the power of DecimalScale.
type Decimal = *big.Int

// DecimalScale is the number of places that Hudi gives every decimal in a delete.
const DecimalScale = 15

// The branches of an ordering value.
const (
	nullBranch = iota
	booleanBranch
	intBranch
	longBranch
	floatBranch
	doubleBranch
	bytesBranch
	stringBranch
	dateBranch
	decimalBranch
	timeBranch
	timestampBranch
	arrayBranch
)

// notNull is the byte of the second branch of a union.
const notNull = 2

// AppendDeletes appends a whole block of unconditional deletes to dst.
func AppendDeletes(dst []byte, origin Origin, partition string, keys [][]byte) []byte {
	return origin.appendBlock(dst, DeleteBlock, Header{}, len(keys), func(dst []byte) []byte {
		return AppendDeleteContent(dst, partition, keys)
	})
}

// AppendDeleteContent appends the content of a block that deletes keys unconditionally.
func AppendDeleteContent[Key string | []byte](dst []byte, partition string, keys []Key) []byte {
	// Spark spells "unconditional" as the int 0.
	rest := append(appendText([]byte{notNull}, []byte(partition)), 2*intBranch, 0)
	dst = binary.BigEndian.AppendUint32(dst, contentVersion)
	lengthAt := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	if len(keys) > 0 {
		dst = binary.AppendVarint(dst, int64(len(keys)))
	}
	for _, key := range keys {
		dst = append(appendText(append(dst, notNull), []byte(key)), rest...)
	}
	dst = append(dst, 0)
	binary.BigEndian.PutUint32(dst[lengthAt:], uint32(len(dst)-lengthAt-4))
	return dst
}

// EachDelete visits the entries of a delete block. Each is valid during its call.
func (b Block) EachDelete(visit func(Delete) error) error {
	data, err := b.Bytes()
	if err != nil {
		return err
	}
	if err := b.checkContent(crc32.Checksum(data, castagnoli)); err != nil {
		return err
	}
	const head = 8
	if len(data) >= head && binary.BigEndian.Uint32(data) != contentVersion {
		return fmt.Errorf("%w: a block of deletes from before Hudi 0.14, which only Java reads", ErrUnsupported)
	}
	var d Delete
	end := eachItem(data, head, func(at int) int {
		d.Key, at = optionalText(data, at)
		_, at = optionalText(data, at)
		d.Ordering, at = appendOrdering(d.Ordering[:0], data, at, false)
		if at == bad || len(d.Key) == 0 {
			return bad
		}
		err = visit(d)
		if err != nil {
			return bad
		}
		return at
	})
	if err == nil && end != len(data) {
		return fmt.Errorf("%w: a block of deletes does not parse", ErrDamaged)
	}
	return err
}

func optionalText(data []byte, at int) ([]byte, int) {
	switch branch, at := long(data, at); branch {
	case 0:
		return nil, at
	case 1:
		return sized(data, at)
	}
	return nil, bad
}

// appendOrdering reads an ordering value, or one field of one that has several.
func appendOrdering(values []any, data []byte, at int, isField bool) ([]any, int) {
	branch, at := long(data, at)
	var number int64
	var bytes []byte
	switch branch {
	case nullBranch:
		return values, at
	case intBranch, longBranch, dateBranch, timeBranch, timestampBranch:
		number, at = long(data, at)
		if branch == intBranch && number == 0 && !isField {
			return values, at
		}
		return append(values, number), at
	case bytesBranch, stringBranch:
		bytes, at = sized(data, at)
		return append(values, bytes), at
	case arrayBranch:
		number, at = long(data, at)
		if isField || number == 0 {
			break
		}
		at = eachItem(data, at, func(at int) int {
			values, at = appendOrdering(values, data, at, true)
			return at
		})
		return values, at
	case booleanBranch:
		bytes, at = take(data, at, 1)
	case floatBranch:
		bytes, at = take(data, at, 4)
	case doubleBranch:
		bytes, at = take(data, at, 8)
	case decimalBranch:
		bytes, at = sized(data, at)
	}
	if len(bytes) == 0 {
		return values, bad
	}
	return append(values, numberOf(branch, bytes)), at
}

func numberOf(branch int64, bytes []byte) any {
	switch branch {
	case booleanBranch:
		return bytes[0] != 0
	case floatBranch:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(bytes)))
	case doubleBranch:
		return math.Float64frombits(binary.LittleEndian.Uint64(bytes))
	}
	number := new(big.Int).SetBytes(bytes)
	if int8(bytes[0]) < 0 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return number
}
