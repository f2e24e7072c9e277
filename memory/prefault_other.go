//go:build unix && !linux

package memory

const prefault = 0
