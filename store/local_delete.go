package store

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// keptLevels is the depth to which empty directories stay: other engines
	// expect a table's fixed folders to exist on disk.
	keptLevels = 2
	// abandonedAfter is how long a temporary file may go unwritten. If its
	// writer was only paused, its commit fails and publishes nothing.
	abandonedAfter = time.Hour
)

func (s *local) Delete(ctx context.Context, names ...string) error {
	byDir := map[string]map[string]bool{}
	for _, name := range names {
		file, err := s.path(ctx, name)
		if err != nil {
			return err
		}
		dir := filepath.Dir(file)
		if byDir[dir] == nil {
			byDir[dir] = map[string]bool{}
		}
		byDir[dir][filepath.Base(file)] = true
	}
	changed := map[string]bool{}
	for dir, doomed := range byDir {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := deleteIn(dir, doomed); err != nil {
			return err
		}
		changed[s.dropEmpty(dir)] = true
	}
	for dir := range changed {
		if err := syncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

// deleteIn removes files of one directory with their checksums and unfinished
// writes, and any temporary file that a dead writer left there.
func deleteIn(dir string, doomed map[string]bool) error {
	entries, err := readDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		file := filepath.Join(dir, e.Name())
		switch name := e.Name(); {
		case e.IsDir():
			if doomed[name] {
				_ = syscall.Rmdir(file) // stays unless empty
			}
		case doomed[name]:
			if err = remove(sibling(file, checksumSuffix)); err == nil {
				err = remove(file)
			}
		case isTemp(name) && (doomed[tempTarget(name)] || abandoned(e)):
			err = remove(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func abandoned(temp os.DirEntry) bool {
	info, err := temp.Info()
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}

// dropEmpty removes dir and its parents while they are empty, and returns the
// first that stays.
func (s *local) dropEmpty(dir string) string {
	level := strings.Count(strings.TrimPrefix(dir, s.root), string(filepath.Separator))
	for ; level > keptLevels && syscall.Rmdir(dir) == nil; level-- {
		dir = filepath.Dir(dir)
	}
	return dir
}
