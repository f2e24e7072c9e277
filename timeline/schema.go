package timeline

import (
	_ "embed"
	"encoding/json"
	"sync"

	"github.com/twmb/avro"
)

// recordDefinitions lists Hudi's Avro records. Java resolves them by name against
// its own, so names must match and fields that Weir never fills may be left out.
//
//go:embed records.avsc
var recordDefinitions []byte

type jsonObject = map[string]any

var recordsByName = sync.OnceValues(func() (map[string]jsonObject, error) {
	var records []jsonObject
	if err := json.Unmarshal(recordDefinitions, &records); err != nil {
		return nil, err
	}
	byName := map[string]jsonObject{}
	for _, record := range records {
		byName[record["name"].(string)] = record
	}
	return byName, nil
})

// parsedSchemas holds the results of recordSchema, by name.
var parsedSchemas sync.Map

// recordSchema returns the schema of one record, complete in itself, as the
// header of a file needs it.
func recordSchema(name string) (*avro.Schema, error) {
	if schema, ok := parsedSchemas.Load(name); ok {
		return schema.(*avro.Schema), nil
	}
	records, err := recordsByName()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(expandType(name, records, map[string]bool{}))
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(text))
	if err != nil {
		return nil, err
	}
	parsedSchemas.Store(name, schema)
	return schema, nil
}

// javaString marks text and map keys. Without it Java reads them into a class of
// Avro's own, and Hudi's casts to String fail.
const javaString = "avro.java.string"

// expandType defines each record where it is first named, and marks strings for Java.
func expandType(node any, records map[string]jsonObject, defined map[string]bool) any {
	switch node := node.(type) {
	case string:
		if node == "string" {
			return jsonObject{"type": "string", javaString: "String"}
		}
		if record, isRecord := records[node]; isRecord && !defined[node] {
			defined[node] = true
			return expandType(record, records, defined)
		}
	case []any:
		list := make([]any, len(node))
		for i, item := range node {
			list[i] = expandType(item, records, defined)
		}
		return list
	case jsonObject:
		expanded := jsonObject{}
		for key, value := range node {
			if key == "type" || key == "fields" || key == "items" || key == "values" {
				value = expandType(value, records, defined)
			}
			expanded[key] = value
		}
		if node["type"] == "map" {
			expanded[javaString] = "String"
		}
		return expanded
	}
	return node
}
