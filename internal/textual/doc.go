// Package textual turns CSV fields and JSON into Arrow values and back, exactly.
//
// Reading has two steps. A Survey looks at values and picks a type that holds
// them all, and Rows parses values into columns of known types. A Style says how
// one column spells its numbers and dates. Writer goes the other way.
package textual
