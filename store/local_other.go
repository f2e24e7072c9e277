//go:build !linux

package store

import "os"

func copyFileRange(_, _ *os.File, _ int64, _ int) int { return 0 }

func startWriteBack(*os.File, int64, int64) {}
