package props

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Spark takes a write setting from hoodie.properties if its job does not give
// it, and fails if the job gives another value. So a setting is stored only
// where Spark's default would duplicate rows or upgrade the table.
const (
	indexKey        = "hoodie.index.type"
	writeVersionKey = "hoodie.write.table.version"
	autoUpgradeKey  = "hoodie.write.auto.upgrade"

	defaultGlobalIndex = "GLOBAL_SIMPLE"
)

// The indexes of Spark that look for a key in all partitions, and in the row's own.
var (
	globalIndexes    = []string{defaultGlobalIndex, "GLOBAL_BLOOM", "GLOBAL_RECORD_LEVEL_INDEX", "RECORD_INDEX"}
	partitionIndexes = []string{"SIMPLE", "BLOOM", "RECORD_LEVEL_INDEX"}
)

// SparkIndex is the index that the table tells Spark to use, or "".
func (p *Properties) SparkIndex() string { return strings.ToUpper(p.trimmed(indexKey)) }

// SetSparkIndex tells Spark to use an index, which must suit the scope of the keys.
func (p *Properties) SetSparkIndex(index string) error {
	index = strings.ToUpper(index)
	if suitable := p.suitableIndexes(); !slices.Contains(suitable, index) {
		return fmt.Errorf("the Spark index %q does not suit the table's key scope: use one of %s",
			index, strings.Join(suitable, ", "))
	}
	p.Set(indexKey, index)
	return nil
}

func (p *Properties) suitableIndexes() []string {
	switch {
	case !p.keysCanMove():
		return slices.Concat(partitionIndexes, globalIndexes)
	case p.GlobalKeys:
		return globalIndexes
	}
	return partitionIndexes
}

// keysCanMove reports whether one key can be given two partitions. If not, the scope of keys changes nothing.
func (p *Properties) keysCanMove() bool {
	outsideKey := func(field string) bool { return !slices.Contains(p.KeyFields, field) }
	return !p.Keyless() && slices.ContainsFunc(p.PartitionFields, outsideKey)
}

// storedGlobalKeys goes by Weir's own key, and else by the index that the table names.
func (p *Properties) storedGlobalKeys() bool {
	if p.has(globalKeysKey) {
		return p.is(globalKeysKey)
	}
	return slices.Contains(globalIndexes, p.SparkIndex())
}

// SetGlobalKeys changes the scope of the keys, and with it the index that Spark is told to use.
func (p *Properties) SetGlobalKeys(global bool) {
	p.GlobalKeys = global
	p.Set(globalKeysKey, strconv.FormatBool(global))
	if !slices.Contains(p.suitableIndexes(), p.SparkIndex()) {
		delete(p.raw, indexKey)
	}
	if p.lacksSparkIndex() {
		p.Set(indexKey, defaultGlobalIndex)
	}
}

func (p *Properties) lacksSparkIndex() bool {
	return p.GlobalKeys && p.keysCanMove() && p.SparkIndex() == ""
}

// SparkUpgrades reports whether the table lets Spark raise its version, and has an old one.
func (p *Properties) SparkUpgrades() bool {
	return p.Version < DefaultVersion && !strings.EqualFold(p.trimmed(autoUpgradeKey), "false")
}

// SetSparkUpgrades lets Spark raise the table's version, or holds it to the present one.
func (p *Properties) SetSparkUpgrades(allowed bool) {
	p.Set(autoUpgradeKey, strconv.FormatBool(allowed))
	delete(p.raw, writeVersionKey)
	if !allowed {
		p.Set(writeVersionKey, strconv.Itoa(p.Version))
	}
}

// WithSparkSettings returns a copy that has the settings for Spark, which the
// first release did not store. A table of another engine is left to its jobs.
func (p *Properties) WithSparkSettings() *Properties {
	p = p.Clone()
	if p.has(IDKey) {
		maps.Copy(p.raw, p.missingSparkSettings())
	}
	return p
}

// missingSparkSettings returns what must be added for Spark, on its defaults, to keep the table as it is meant.
func (p *Properties) missingSparkSettings() map[string]string {
	missing := map[string]string{}
	if p.lacksSparkIndex() {
		missing[indexKey] = defaultGlobalIndex
	}
	if p.Version < DefaultVersion && !p.has(autoUpgradeKey) {
		missing[autoUpgradeKey] = "false"
		missing[writeVersionKey] = strconv.Itoa(p.Version)
	}
	return missing
}
