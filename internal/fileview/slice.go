package fileview

// Slice is what a reader needs of one file group: a base file, and the log files
// written on top of it. In a copy-on-write table it has a base file and no logs.
type Slice struct {
	Group
	// Base is nil in a group that has only logs so far.
	Base *File
	// Logs are in the order in which they apply.
	Logs []File
}

// BaseFiles returns the base file of each slice that has one.
func BaseFiles(slices []Slice) []File {
	files := make([]File, 0, len(slices))
	for _, s := range slices {
		if s.Base != nil {
			files = append(files, *s.Base)
		}
	}
	return files
}
