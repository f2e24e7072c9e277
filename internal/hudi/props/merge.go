package props

import (
	"fmt"
	"slices"
	"strings"
)

// merge is a rule for choosing between two rows of one key, under the three
// names that table versions give it.
type merge struct{ name, strategy, payload string }

const payloadPackage = "org.apache.hudi.common.model."

var (
	eventTime = merge{
		name:     "EVENT_TIME_ORDERING",
		strategy: "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5",
		payload:  payloadPackage + "DefaultHoodieRecordPayload",
	}
	commitTime = merge{
		name:     "COMMIT_TIME_ORDERING",
		strategy: "ce9acb64-bde0-424c-9b91-f6ebba25356d",
		payload:  payloadPackage + "OverwriteWithLatestAvroPayload",
	}
)

func mergeBy(ordering []string) merge {
	if len(ordering) == 0 {
		return commitTime
	}
	return eventTime
}

// mergeMode returns eventTime, commitTime, or a merge named after the setting
// that asks for something else.
func (p *Properties) mergeMode() merge {
	mode := mergeBy(p.storedOrdering())
	// Later keys override earlier ones, but any of them can ask for custom code.
	for _, key := range []string{oldStrategyKey, strategyKey, legacyPayloadKey, payloadKey, mergeModeKey} {
		switch value := p.trimmed(key); value {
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

// lacksOrdering reports whether the table merges by event time without saying which field holds it.
func (p *Properties) lacksOrdering() bool {
	return p.mergeMode() == eventTime && len(p.storedOrdering()) == 0
}

// CheckLateRows refuses a write that has found rows older than the stored ones,
// if the table does not say what becomes of those. In version 6 that may be a
// setting of the job alone: Hudi 0.14 and 0.15 by default let the later write
// win, and Hudi 1.x the greater ordering value.
func (p *Properties) CheckLateRows(late int64) error {
	stated := !p.stored || p.Version > 6 || p.trimmed(payloadKey) != "" || p.trimmed(mergeModeKey) != ""
	if late == 0 || stated || len(p.OrderingFields) == 0 {
		return nil
	}
	field := strings.Join(p.OrderingFields, ",")
	return fmt.Errorf("%w: some rows have a smaller %s than the stored ones, and the table does not say which win "+
		"(%s is not set): choose with `weir alter --order-by %s` or `weir alter --last-write-wins`",
		ErrUnsupported, field, payloadKey, field)
}

func (p *Properties) checkOrdering(fields []string) error {
	if len(fields) > 1 && p.Version < 9 {
		return fmt.Errorf("table version %d takes one ordering field; several need version 9", p.Version)
	}
	return nil
}

// SetOrdering makes the greater value of these fields win or, with none, the later write.
func (p *Properties) SetOrdering(fields []string) error {
	if err := p.checkOrdering(fields); err != nil {
		return err
	}
	p.OrderingFields = slices.Clone(fields)
	mode := mergeBy(fields)
	// Spark refuses a table whose names for the rule disagree. So the keys that
	// this version needs are set, and also those that another engine has added.
	needed := p.versionedKeys()
	update := func(key, value string) {
		if _, ok := needed[key]; ok || p.has(key) {
			p.Set(key, value)
		}
	}
	update(mergeModeKey, mode.name)
	update(strategyKey, mode.strategy)
	update(payloadKey, mode.payload)
	delete(p.raw, legacyPayloadKey)
	// The old field stays under commit time, since jobs that still name it are checked against it.
	if len(fields) > 0 {
		update(precombineKey, strings.Join(fields, ","))
		update(orderingKey, strings.Join(fields, ","))
	}
	return nil
}
