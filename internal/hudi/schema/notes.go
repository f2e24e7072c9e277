package schema

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// notesKey is the attribute of the top Avro record that holds the notes. Since
// they are part of the schema, they change, conflict and are restored with it.
const notesKey = "weir.fields"

// notes are what Weir knows of a table's fields beyond Avro, by dotted path.
type notes struct {
	LastID int            `json:"last_id"`
	IDs    map[string]int `json:"ids"`
	// Headers are escaped as in a URL's query. A new table's schema also stands in
	// hoodie.properties, where hudi-rs would misread JSON's own escapes.
	Headers        map[string]string `json:"headers,omitempty"`
	UnknownHeaders map[string]bool   `json:"unknown_headers,omitempty"`
	Untyped        map[string]bool   `json:"untyped,omitempty"`
}

// marshal returns the Avro JSON of a record, with the notes on the schema's fields.
func (s *Schema) marshal(record object) (string, error) {
	n := notes{s.lastID, map[string]int{}, map[string]string{}, map[string]bool{}, map[string]bool{}}
	s.root.walk("", func(path string, f *field) {
		n.IDs[path] = f.id
		if f.header != f.name {
			n.Headers[path] = url.QueryEscape(f.header)
		}
		if f.headerUnknown {
			n.UnknownHeaders[path] = true
		}
		if f.untyped {
			n.Untyped[path] = true
		}
	})
	record[notesKey] = n
	text, err := json.Marshal(record)
	return string(text), err
}

// notesOf returns empty notes for a record that has none.
func notesOf(record object) (n notes, err error) {
	text, err := json.Marshal(record[notesKey])
	if err == nil {
		err = json.Unmarshal(text, &n)
	}
	if err != nil {
		return n, fmt.Errorf("the attribute %s of the table's schema is damaged: %w", notesKey, err)
	}
	return n, nil
}

// apply fills in fields that were just read. Those without a note were made by
// another engine, or by a release that kept none.
func (n notes) apply(root *field) {
	root.walk("", func(path string, f *field) {
		f.id = n.IDs[path]
		f.untyped = n.Untyped[path] && f.flat == arrow.BinaryTypes.String
		isColumn := !strings.Contains(path, ".")
		f.headerUnknown = isColumn && (f.id == 0 || n.UnknownHeaders[path])
		if escaped, ok := n.Headers[path]; ok {
			if header, err := url.QueryUnescape(escaped); err == nil {
				f.header = header
			}
		}
	})
}

// inherit gives fields that were just read the notes on their namesakes in an
// earlier schema. None stays untyped: the other engine may have stored values.
func (f *field) inherit(earlier *field) {
	positions := earlier.positions()
	for _, child := range f.children {
		i, found := positions[child.name]
		if !found {
			continue
		}
		old := earlier.children[i]
		child.header = old.header
		child.headerUnknown = old.headerUnknown
		if readsAs(old.flat, child.flat) || child.flat == nil && child.kind == old.kind {
			child.id = old.id
			child.inherit(old)
		}
	}
}
