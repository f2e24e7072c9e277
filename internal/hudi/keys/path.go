package keys

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/props"
)

const (
	defaultPartition = "__HIVE_DEFAULT_PARTITION__"
	// maxSegment is the longest name of a directory on common file systems.
	maxSegment = 255
	// maxPath leaves the table's root and a marker's name room in an object
	// store's 1,024 bytes.
	maxPath = 700
)

func needsEscape(b byte) bool {
	return isControl(rune(b)) || strings.IndexByte(`"#%'*/:=?\{[]^`, b) >= 0
}

func isControl(r rune) bool { return r < 0x20 || r == 0x7f }

// checkPart refuses a path whose part from start on is no safe run of directories.
func checkPart(path []byte, start int) error {
	for segment := range bytes.SplitSeq(path[start:], []byte("/")) {
		switch {
		case len(segment) > maxSegment:
			return fmt.Errorf("the value makes a directory name of %d bytes, and the limit is %d", len(segment),
				maxSegment)
		case len(segment) == 0:
			return errors.New("the value makes an empty directory name")
		case string(segment) == "." || string(segment) == ".." || bytes.HasPrefix(segment, []byte(props.Dir)):
			return fmt.Errorf("%q cannot be a partition directory", segment)
		case bytes.ContainsAny(segment, `:\`) || bytes.ContainsFunc(segment, isControl):
			return fmt.Errorf(`%q holds ':', '\' or a control character, `+
				"and the table does not URL-encode its paths", segment)
		}
	}
	if len(path) > maxPath {
		return fmt.Errorf("the partition path has %d bytes, and the limit is %d", len(path), maxPath)
	}
	return nil
}

// MayNest reports whether a value can add directories to a path, so that a
// write must CheckNesting its paths together with the table's.
func (g *Generator) MayNest() bool { return len(g.partition) > 0 && (!g.urlEncode || g.slashes) }

// CheckNesting refuses a partition inside another, where Hudi would not look for it.
func CheckNesting(paths []string) error {
	all := make(map[string]bool, len(paths))
	for _, path := range paths {
		all[path] = true
	}
	for _, path := range paths {
		for i := range len(path) {
			if path[i] == '/' && all[path[:i]] {
				return errs.BadInput("partition %q would lie inside partition %q, where Hudi does not look for it",
					path, path[:i])
			}
		}
	}
	return nil
}
