package scan

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// maxListed is the most partitions that are listed one by one.
const maxListed = 256

// Partitions chooses partitions by their paths and by the values of their fields.
type Partitions struct {
	// Candidates hold every chosen partition. Nil means that any may be.
	Candidates []string

	encoded bool
	paths   map[string]bool // decoded; nil chooses all
	values  *regexp.Regexp  // nil chooses all
}

// ChoosePartitions keeps the partitions that are at or below one of the paths,
// unless those are nil, and have one of the values for each field that is named.
func ChoosePartitions(
	p *props.Properties, s *schema.Schema, paths []string, values map[string][]any,
) (*Partitions, error) {
	c := &Partitions{encoded: p.URLEncode}
	if paths != nil {
		c.paths = map[string]bool{}
		for _, given := range paths {
			c.paths[c.decode(strings.TrimSuffix(given, "/"))] = true
		}
	}
	if len(values) == 0 {
		return c, nil
	}
	return c, c.chooseValues(p, s, values)
}

func (c *Partitions) chooseValues(p *props.Properties, s *schema.Schema, values map[string][]any) (err error) {
	fields := make([]string, len(p.PartitionFields))
	for i, field := range p.PartitionFields {
		fields[i], _, _ = strings.Cut(field, ":")
	}
	for name := range values {
		if !slices.Contains(fields, name) {
			return fmt.Errorf("%q is not among the table's partition fields, [%s]", name, strings.Join(fields, ","))
		}
	}
	c.Candidates = []string{""}
	patterns := make([]string, len(fields))
	for i, name := range fields {
		given, ok := values[name]
		if !ok {
			c.Candidates = nil
			patterns[i] = ".+"
			if p.HiveStyle {
				patterns[i] = regexp.QuoteMeta(name) + "=.+"
			}
			continue
		}
		parts, err := spellParts(p, s, i, name, given)
		if err != nil {
			return err
		}
		c.Candidates = below(c.Candidates, parts)
		for j, part := range parts {
			parts[j] = regexp.QuoteMeta(part)
		}
		patterns[i] = "(?:" + strings.Join(parts, "|") + ")"
	}
	c.values, err = regexp.Compile("^" + strings.Join(patterns, "/") + "$")
	return err
}

// spellParts returns the directories that values of one partition field make.
func spellParts(p *props.Properties, s *schema.Schema, field int, name string, values []any) ([]string, error) {
	alone := p.Clone()
	alone.PartitionFields = p.PartitionFields[field : field+1]
	alone.KeyFields = []string{schema.RecordKey} // a table may have no key
	alone.OrderingFields = nil
	g, err := keys.NewGenerator(alone, s.WithMeta())
	if err != nil {
		return nil, err
	}
	b, err := batchOf(s.Arrow(), []string{name}, slices.Collect(slices.Chunk(values, 1)))
	if err != nil {
		return nil, err
	}
	defer b.Release()
	parts, _, err := g.Partitions(b, 0)
	return parts, err
}

// below joins each part to each directory. It is nil if dirs is, or if they are too many.
func below(dirs, parts []string) []string {
	if dirs == nil || len(dirs)*len(parts) > maxListed {
		return nil
	}
	joined := []string{}
	for _, dir := range dirs {
		for _, part := range parts {
			joined = append(joined, path.Join(dir, part))
		}
	}
	return joined
}

// decode leaves alone a path that cannot be an encoded one.
func (c *Partitions) decode(path string) string {
	if plain, err := url.PathUnescape(path); c.encoded && err == nil {
		return plain
	}
	return path
}

// Keeps reports whether a stored partition is chosen.
func (c *Partitions) Keeps(partition string) bool {
	if c.values != nil && !c.values.MatchString(partition) {
		return false
	}
	for c.paths != nil && !c.paths[c.decode(partition)] {
		parent := strings.LastIndexByte(partition, '/')
		if parent < 0 {
			return false
		}
		partition = partition[:parent]
	}
	return true
}
