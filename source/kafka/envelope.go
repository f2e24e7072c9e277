package kafka

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/textual"
)

// unwrapper reads the keys, or the values, that Connect's JSON converter writes.
// With schemas.enable each is {"schema": ..., "payload": ...}.
type unwrapper struct {
	field      string   // of the schema, that describes a row; "" if the schema itself does
	undeclared *columns // for a message without a schema

	// Most of a message is a schema that seldom changes, so the last one is kept.
	prefix   []byte // all that came before its payload
	declared *columns

	members object // of the last payload
	isNull  bool   // that payload was null
}

var errNotObject = errors.New("not a JSON object")

// unwrap splits a message's payload into members, and returns the columns of its rows.
func (u *unwrapper) unwrap(message []byte) (*columns, error) {
	u.isNull = false
	if rest, known := bytes.CutPrefix(message, u.prefix); known && u.prefix != nil {
		if payload, closed := bytes.CutSuffix(rest, []byte("}")); closed && u.split(payload) == nil {
			return u.declared, nil
		}
	}
	if err := u.split(message); err != nil {
		return nil, err
	}
	wrapped := len(u.members) == 2 && !slices.ContainsFunc(u.members, func(m member) bool { return m.name != "schema" && m.name != "payload" })
	if !wrapped {
		return u.undeclared, nil
	}
	schema, payload := u.members.get("schema"), u.members.get("payload")
	u.isNull = payload == null
	schemaFirst := u.members[0].name == "schema"
	if u.members.split(payload); schema == null {
		return u.undeclared, nil
	}
	c, err := u.compile(schema)
	if err == nil && schemaFirst {
		u.prefix, u.declared = bytes.Clone(message[:strings.LastIndex(textual.View(message), payload)]), c
	}
	return c, err
}

func (u *unwrapper) split(text []byte) error {
	if text = bytes.TrimSpace(text); !json.Valid(text) || text[0] != '{' {
		return errNotObject
	}
	u.members.split(textual.View(text))
	return nil
}

func (u *unwrapper) compile(text string) (*columns, error) {
	var schema connectSchema
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		return nil, fmt.Errorf("the schema is not Kafka Connect's: %w", err)
	}
	if u.field == "" {
		return schema.columns()
	}
	for _, f := range schema.Fields {
		if f.Field == u.field {
			return f.columns()
		}
	}
	return u.undeclared, nil
}
