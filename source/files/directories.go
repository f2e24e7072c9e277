package files

import (
	"net/url"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/textual"
)

// nullDirectory is how Hive, Spark and pyarrow spell a null in a path.
const nullDirectory = "__HIVE_DEFAULT_PARTITION__"

// directoryValue is a column that a directory such as depot=north gives every row below it.
type directoryValue struct {
	name  string
	value textual.Field
}

// directoryValues reads a path. If a name comes twice, the inner directory counts.
func directoryValues(directory string) (values []directoryValue) {
	for part := range strings.SplitSeq(directory, "/") {
		name, text, found := strings.Cut(part, "=")
		if !found || name == "" {
			continue
		}
		name = unescape(name)
		values = slices.DeleteFunc(values, func(outer directoryValue) bool { return outer.name == name })
		value := textual.Field{Text: unescape(text), Null: text == "" || text == nullDirectory}
		values = append(values, directoryValue{name, value})
	}
	return values
}

// unescape undoes the escapes of those writers, and leaves a name such as 100% as it is.
func unescape(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return plain
}
