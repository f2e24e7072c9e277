package kafka_test

import (
	"testing"

	"github.com/weirlake/weir/source/files"
)

func TestNumbersInJSONWidenTheirColumns(t *testing.T) {
	r := newRig(t, 1)
	schema, err := files.ParseSchema("id:int64,n:int32,fee:decimal(3,1)")
	r.must(err)
	r.options.Schema = schema
	r.send(0, `{"id":1,"n":1,"fee":12.5}`)
	r.mustDrain()
	r.send(0, `{"id":2,"n":1,"fee":"7.125"}`, `{"id":3,"n":3000000000,"fee":1}`)
	r.mustDrain()
	r.expect(`{"id":1,"n":1,"fee":12.500}`, `{"id":2,"n":1,"fee":7.125}`, `{"id":3,"n":3000000000,"fee":1.000}`)
}
