package props

import (
	"cmp"
	"strings"
)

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

// merge is a rule for choosing between two rows of one key, under the three
// names that table versions give it.
type merge struct{ name, strategy, payload string }

const payloadPackage = "org.apache.hudi.common.model."

var (
	eventTime  = merge{"EVENT_TIME_ORDERING", "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5", payloadPackage + "DefaultHoodieRecordPayload"}
	commitTime = merge{"COMMIT_TIME_ORDERING", "ce9acb64-bde0-424c-9b91-f6ebba25356d", payloadPackage + "OverwriteWithLatestAvroPayload"}
)

// mergeMode returns eventTime, commitTime, or a merge named after the setting
// that asks for something else.
func (p *Properties) mergeMode() merge {
	mode := eventTime
	if len(p.storedOrdering()) == 0 {
		mode = commitTime
	}
	// Later keys override earlier ones, but any of them can ask for custom code.
	for _, key := range []string{oldStrategyKey, strategyKey, "hoodie.table.legacy.payload.class", payloadKey, mergeModeKey} {
		switch value := strings.TrimSpace(p.Get(key)); value {
		case "":
		case eventTime.name, eventTime.strategy, eventTime.payload, payloadPackage + "EventTimeAvroPayload":
			mode = eventTime
		case commitTime.name, commitTime.strategy, commitTime.payload:
			mode = commitTime
		default:
			return merge{name: key + "=" + value}
		}
	}
	return mode
}

func (p *Properties) storedOrdering() []string {
	if fields := p.list(orderingKey); len(fields) > 0 {
		return fields
	}
	return p.list(precombineKey)
}
