package conventions

import (
	"go/ast"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
)

const module = "github.com/weirlake/weir/"

var (
	// unsupported are the packages behind the public API.
	unsupported = layer{"internal/...", "write/...", "encode/...", "timeline/..."}
	// helpers are those of them that the layers above the API may use all the same,
	// since they cannot reach a table.
	helpers = layer{
		"internal/arrowutil", "internal/basefile", "internal/cpu", "internal/errs", "internal/fanout",
		"internal/hudi/schema", "internal/names", "internal/spill", "internal/sqltext", "internal/storetest",
		"internal/textual",
	}
)

// A layer is a list of packages. One that ends in "/..." stands for a whole tree.
type layer []string

func (l layer) has(pkg string) bool {
	return slices.ContainsFunc(l, func(pattern string) bool {
		root, isTree := strings.CutSuffix(pattern, "/...")
		return pkg == root || (isTree && strings.HasPrefix(pkg, root+"/"))
	})
}

// documentedLayers reads the table of layers in the design page, from the top.
func documentedLayers(t *testing.T) (layers []layer) {
	page, err := fs.ReadFile(repository, "docs/design.md")
	storetest.Must(t, err)
	_, rows, found := strings.Cut(string(page), "| Layer | Packages | Their job |\n|---|---|---|\n")
	if !found {
		t.Fatal("docs/design.md has no table of layers")
	}
	rows, _, _ = strings.Cut(rows, "\n\n")
	quoted := regexp.MustCompile("`([^`]+)`")
	for row := range strings.Lines(strings.ReplaceAll(rows, "…", "...")) {
		var packages layer
		for _, match := range quoted.FindAllStringSubmatch(strings.Split(row, "|")[2], -1) {
			packages = append(packages, match[1])
		}
		layers = append(layers, packages)
	}
	return layers
}

func TestImportsPointDownTheDocumentedLayers(t *testing.T) {
	layers := documentedLayers(t)
	depth := func(pkg string) int { return slices.IndexFunc(layers, func(l layer) bool { return l.has(pkg) }) }
	var packages []string
	eachGoFile(t, func(name string, file *ast.File, _ *token.FileSet) {
		if strings.HasSuffix(name, "_test.go") {
			return
		}
		pkg := path.Dir(name)
		packages = append(packages, pkg)
		if depth(pkg) < 0 {
			t.Errorf("%s is in no layer of docs/design.md", name)
			return
		}
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			switch {
			case !ours || depth(imported) < 0:
			case depth(imported) < depth(pkg):
				t.Errorf("%s imports %s, which is in a higher layer", name, imported)
			case depth(pkg) < depth("table") && unsupported.has(imported) && !helpers.has(imported):
				t.Errorf("%s imports %s, and not the public API", name, imported)
			}
		}
	})
	for _, pattern := range slices.Concat(layers...) {
		if !slices.ContainsFunc(packages, layer{pattern}.has) {
			t.Errorf("docs/design.md lists %s, which does not exist", pattern)
		}
	}
}
