package textual

import "unsafe"

// View returns bytes as a string without copying. It is valid while they do
// not change.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// offsetIn returns where a substring starts.
func offsetIn(text, part string) int {
	return int(uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(text))))
}
