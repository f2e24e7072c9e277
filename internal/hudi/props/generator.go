package props

import "cmp"

// KeyGenerator says how a row's key and partition path are spelled. A table
// with a generator of its own has that generator's stored name here.
type KeyGenerator string

// The generators that Weir knows, by their Hudi type names.
const (
	Simple         KeyGenerator = "SIMPLE"
	Complex        KeyGenerator = "COMPLEX"
	NonPartitioned KeyGenerator = "NON_PARTITION"
	Timestamp      KeyGenerator = "TIMESTAMP"
	Custom         KeyGenerator = "CUSTOM"
)

const generatorPackage = "org.apache.hudi.keygen."

var generatorClasses = map[KeyGenerator]string{
	Simple:         "Simple",
	Complex:        "Complex",
	NonPartitioned: "Nonpartitioned",
	Timestamp:      "TimestampBased",
	Custom:         "Custom",
}

func inferGenerator(key, partition []string) KeyGenerator {
	switch {
	case len(partition) == 0:
		return NonPartitioned
	case len(partition) == 1 && len(key) <= 1:
		return Simple
	}
	return Complex
}

func (p *Properties) storedGenerator() KeyGenerator {
	stored := cmp.Or(p.Get(generatorClass), p.Get(generatorType))
	switch stored {
	case "":
		return inferGenerator(p.KeyFields, p.PartitionFields)
	case "SPARK_SQL", "org.apache.spark.sql.hudi.command.SqlKeyGenerator":
		return Complex
	}
	for generator, class := range generatorClasses {
		switch stored {
		case string(generator), string(generator) + "_AVRO",
			generatorPackage + class + "KeyGenerator", generatorPackage + class + "AvroKeyGenerator":
			return generator
		}
	}
	return KeyGenerator(stored)
}
