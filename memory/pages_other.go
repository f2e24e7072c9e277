//go:build !unix

package memory

func mapPages(size int) []byte { return make([]byte, size) }

func unmapPages([]byte) {}
