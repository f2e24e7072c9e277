package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// inputCase is some upserts into a new table, from testdata/inputs.
type inputCase struct {
	// upserts are the arguments of each, with ";" between the commands.
	upserts string
	// rows is what the table then holds. If refusal is set, the last upsert fails and says that.
	rows, refusal string
}

var inputCases = []inputCase{
	{upserts: "hive/**/*.parquet --key id",
		rows: `{"id":1,"crates":4,"depot":"north"} {"id":2,"crates":5,"depot":"south"} ` +
			`{"id":3,"crates":6,"depot":"south"}`},
	{upserts: "hive/depot=north/part-0.parquet --key id --ignore-directories", rows: `{"id":1,"crates":4}`},
	{upserts: "zeros-1.csv --key sku; zeros-2.csv", refusal: "--schema sku:string", rows: `{"sku":7,"v":"a"}`},
	{upserts: "zeros-1.csv --key sku; zeros-2.csv --schema sku:int64", rows: `{"sku":7,"v":"b"}`},
	{upserts: "padded.csv --key code",
		rows: `{"code":"AB ","town_region":"  y","n":2} {"code":"AB","town_region":"x","n":1}`},
	{upserts: "margin-1.csv --key id; margin-2.csv", refusal: "Margin €", rows: `{"id":1,"Margin":5}`},
	{upserts: "point-key-1.csv --key id", refusal: "give it the type int64"},
	{upserts: "point-key-1.csv --key id --schema id:int64; point-key-2.csv", rows: `{"id":101,"v":"b"}`},
	{upserts: "two-level-nested-list.parquet --key id", rows: `{"id":1,"grid":[[70,80],[90]]}`},
	{upserts: "bad-crc.parquet --key id", refusal: "fails its checksum"},

	{upserts: "null-first-1.csv --key id; null-first-2.csv", rows: `{"id":1,"discount":9} {"id":2,"discount":10}`},
	{upserts: "null-first-1.parquet --key id; null-first-2.parquet",
		rows: `{"id":1,"shipped_at":"2031-04-05T06:07:08"} {"id":2,"shipped_at":null}`},
	{upserts: "thousands-space.csv --key id", rows: `{"id":1,"n":3,"p":1.5} {"id":2,"n":1500,"p":2.25}`},

	{upserts: "uuid-1.parquet --key id; uuid-2.csv", rows: `{"id":"0b7e6d52-3c1a-4f7e-9a10-5d2c8e4f6a01","v":"new"}`},
	{upserts: "uuid-2.csv --key id; uuid-1.parquet", rows: `{"id":"0b7e6d52-3c1a-4f7e-9a10-5d2c8e4f6a01","v":"old"}`},
	{upserts: "names.csv --key id; names.parquet", rows: `{"id":1,"Unit_Price":2.5,"_3d_model":"x"}`},
	{upserts: "case-1.csv --key id; case-3.parquet", rows: `{"id":1,"town":"c"}`},
	{upserts: "cjk.csv --key id; cjk.csv", rows: `{"id":1,"u540d_u524d":"a","u90fd_u5e02":"b"}`},
	{upserts: "growth.csv --key id; growth.csv", rows: `{"id":1,"Growth":5,"Growth_2":700}`},
	{upserts: "repeated-name.csv --key id; repeated-name.csv",
		rows: `{"id":1,"amount":2,"currency":"EUR","fee":3,"currency_2":"USD"}`},
	{upserts: "index-column.csv --key id; index-column.csv", rows: `{"unnamed":0,"id":7,"v":"a"}`},
	{upserts: "int96-9999.parquet --key id",
		rows: `{"id":1,"valid_to":"2031-01-01T00:00:00Z"} {"id":2,"valid_to":"9999-12-31T00:00:00Z"}`},
	{upserts: "v2-null-page.parquet --key id", rows: `{"id":1,"n":null}`},
	{upserts: "lz4-hadoop.parquet --key id", rows: `{"id":1,"n":70}`},
	{upserts: "time.parquet --key id", rows: `{"id":1,"opens":"08:30:00"}`},
	{upserts: "scale-1.parquet --key id; scale-2.parquet", rows: `{"id":1,"fee":12.500} {"id":2,"fee":7.125}`},
	{upserts: "fee-1.csv --key id --schema fee:decimal(3,1); fee-2.csv",
		rows: `{"id":1,"fee":12.500} {"id":2,"fee":7.125}`},
	{upserts: "fee-1.csv --key id; scale-2.parquet", rows: `{"id":1,"fee":12.5} {"id":2,"fee":7.125}`},
	{upserts: "fee-1.csv --key id --schema fee:float32; long-fee.parquet",
		refusal: "does not convert", rows: `{"id":1,"fee":12.5}`},
	{upserts: "scale-2.parquet --key id; float-fee.parquet", rows: `{"id":1,"fee":0.100} {"id":2,"fee":7.125}`},
	{upserts: "json.parquet --key id", rows: `{"id":1,"doc":"[1]","docs":["2"]}`},
	{upserts: "int-1.parquet --key id; int-2.parquet", rows: `{"id":1,"n":6} {"id":2,"n":null}`},
	{upserts: "price-1.csv --key id; price-2.csv --retype",
		refusal: "--retype --schema price:float64", rows: `{"id":1,"price":10}`},
	{upserts: "price-1.csv --key id; price-2.csv --retype --schema price:float64",
		rows: `{"id":1,"price":10.0} {"id":2,"price":10.5}`},
	{upserts: "two-decimals.csv --key id", rows: `{"id":1,"amount":-4.35} {"id":2,"amount":17.2}`},
	{upserts: "thousands-comma.csv --key id",
		rows: `{"id":1,"votes":5239,"share":0.25} {"id":2,"votes":812,"share":12.5}`},
	{upserts: "tombstone-0.csv --key id --order-by ts; tombstone-1.jsonl"},
}

func TestEverydayInputs(t *testing.T) {
	for _, c := range inputCases {
		t.Run(c.upserts, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "t")
			upserts := strings.Split(c.upserts, ";")
			for i, upsert := range upserts {
				args := append([]string{"upsert", dir}, strings.Fields(upsert)...)
				args[2] = "testdata/inputs/" + args[2]
				if i < len(upserts)-1 || c.refusal == "" {
					expect(t, exitOK, "", args...)
				} else if said := expect(t, exitFailed, "", args...); !strings.Contains(said, c.refusal) {
					t.Errorf("the refusal is %s", said)
				}
			}
			if len(upserts) == 1 && c.refusal != "" {
				expect(t, exitNoTable, "", "scan", dir)
			} else if got := jsonRows(t, dir); got != c.rows {
				t.Errorf("the table has %s, want %s", got, c.rows)
			}
		})
	}
}

// jsonRows returns a verified table's rows, sorted, on one line.
func jsonRows(t *testing.T, dir string) string {
	t.Helper()
	expect(t, exitOK, "", "verify", dir)
	text := strings.TrimSpace(expect(t, exitOK, "", "scan", dir, "--format", "jsonl"))
	return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), " ")
}
