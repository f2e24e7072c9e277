package sqlsource

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
)

func TestSQLiteTypes(t *testing.T) {
	f := newFixture(t, openSQLite(t))
	f.exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, s VARCHAR(9), b BLOB, r REAL, ok BOOLEAN,
			day DATE, at DATETIME, d DECIMAL(6, 2), n NUMERIC, mixed);
		INSERT INTO t VALUES (9007199254740993, '007', x'00ff', 0.1, 1, '1969-12-31',
			'2024-03-01 12:00:00.000001+02:00', -12.5, 1, 2),
		(1, '', x'', 2, 0, NULL, NULL, 3, 1.5, 'two'), (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`)
	f.imports(Options{Table: "t"}, 3, 0)
	f.holds("1|||2|false|(null)|(null)|3|1.5|two", "2"+strings.Repeat("|(null)", 9),
		"9007199254740993|007|AP8=|0.1|true|1969-12-31|2024-03-01T10:00:00.000001Z|-12.5|1|2")
}

func TestSQLiteValuesThatDoNotFit(t *testing.T) {
	for _, c := range [][2]string{
		{"INTEGER", "'abc'"}, {"INTEGER", "1.5"}, {"REAL", "'abc'"}, {"BOOLEAN", "2"},
		{"DATE", "'2024-01-01 10:00:00'"},
		{"DATETIME", "1700000000"}, {"DATETIME", "'soon'"},
		{"DECIMAL(4,2)", "1.005"}, {"DECIMAL(4,2)", "100"}, {"TEXT", "x'ff'"},
	} {
		f := newFixture(t, openSQLite(t))
		f.exec("CREATE TABLE t (id int PRIMARY KEY, bad " + c[0] + "); INSERT INTO t VALUES (1, " + c[1] + ")")
		_, err := f.try(Options{Table: "t"})
		wantError(t, err, "bad")
		f.holds()
	}
}

func TestDecimalsAgreeWithBigNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	digits := func(n int32) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = '0' + byte(random.IntN(10))
		}
		return string(text)
	}
	for range 1000 {
		precision := 1 + random.Int32N(maxPrecision)
		scale := random.Int32N(precision + 1)
		whole, fraction := []string{"0", "-0"}[random.IntN(2)]+digits(precision-scale), digits(scale)
		c := newColumn(decimalType(precision, scale))
		must(t, c.putDecimal([]byte(whole+"."+fraction)))
		c.endValue(true)
		want, _ := new(big.Int).SetString(whole+fraction, 10)
		if got := array.NewDecimal128Data(c.take()).Value(0).BigInt(); got.Cmp(want) != 0 {
			t.Fatalf("%s.%s became %s", whole, fraction, got)
		}
	}
}

func TestSQLiteColumnWithoutValuesTakesItsTypeLater(t *testing.T) {
	f := newFixture(t, openSQLite(t))
	f.exec("CREATE TABLE t (id int PRIMARY KEY, untyped); INSERT INTO t VALUES (1, NULL)")
	f.imports(Options{Table: "t"}, 1, 0)
	f.exec("UPDATE t SET untyped = 7")
	f.imports(Options{Table: "t"}, 0, 1)
	if kind := f.target.Schema().Field(1).Type.Name(); kind != "int64" {
		t.Errorf("the type is %s", kind)
	}
}

func TestSQLiteUUIDsAndNanoseconds(t *testing.T) {
	f := newFixture(t, openSQLite(t))
	f.exec(`CREATE TABLE t (id UUID PRIMARY KEY, at DATETIME);
		INSERT INTO t VALUES (x'a0eebc999c0b4ef8bb6d6bb9bd380a11', '2024-03-01T12:00:00.123456789Z')`)
	f.imports(Options{Table: "t"}, 1, 0)
	f.holds("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|2024-03-01T12:00:00.123456Z")
	_, err := f.try(Options{Table: "t", Key: []string{"at"}})
	wantError(t, err, "cannot hold")
}
