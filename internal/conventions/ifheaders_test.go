package conventions

import (
	"go/ast"
	"go/token"
	"slices"
	"testing"
)

// A reader takes the header of an if for a test, and misses what else it does.
func TestNoIfHeaderHidesASideEffect(t *testing.T) {
	eachGoFile(t, func(_ string, file *ast.File, positions *token.FileSet) {
		for node := range ast.Preorder(file) {
			if statement, ok := node.(*ast.IfStmt); ok && hasSideEffect(statement.Init) {
				t.Errorf("%s: put the statement in this header on a line of its own", positions.Position(node.Pos()))
			}
		}
	})
}

// hasSideEffect reports whether a header does more than declare variables or set err.
func hasSideEffect(header ast.Stmt) bool {
	assignment, ok := header.(*ast.AssignStmt)
	if !ok {
		return header != nil
	}
	return assignment.Tok != token.DEFINE && slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		name, ok := target.(*ast.Ident)
		return !ok || (name.Name != "err" && name.Name != "_")
	})
}
