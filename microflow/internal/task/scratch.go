package task

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// scratch is a pool's temporary directory. It is made when first needed, and locked so that others can tell when a killed process has left it.
type scratch struct {
	parent string

	once sync.Once
	dir  string
	lock io.Closer
	err  error
}

const scratchPrefix = "microflow-task-"

func lock(dir string) (io.Closer, error) { return vfs.Default.Lock(filepath.Join(dir, "LOCK")) }

// make returns a new directory within it.
func (s *scratch) make() (dir string, err error) {
	s.once.Do(func() {
		if s.parent, s.err = filepath.Abs(cmp.Or(s.parent, os.TempDir())); s.err != nil {
			return
		}
		s.sweep()
		if s.dir, s.err = os.MkdirTemp(s.parent, scratchPrefix); s.err == nil {
			s.lock, s.err = lock(s.dir)
		}
	})
	if err = s.err; err == nil {
		dir, err = os.MkdirTemp(s.dir, "")
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep its files on disk: %w; free some space, or give a data directory that has it", err)
	}
	return dir, nil
}

func (s *scratch) sweep() {
	const opening = 5 * time.Second // a younger one may be about to take its lock
	names, _ := vfs.Default.List(s.parent)
	for _, name := range names {
		if ours, _ := filepath.Match(scratchPrefix+"*", name); !ours {
			continue
		}
		dir := filepath.Join(s.parent, name)
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || time.Since(info.ModTime()) < opening {
			continue
		}
		if held, err := lock(dir); err == nil {
			_, _ = held.Close(), os.RemoveAll(dir) // or else the next process tries
		}
	}
}

func (s *scratch) remove() {
	if s.lock != nil {
		_, _ = s.lock.Close(), os.RemoveAll(s.dir) // or else the next process tries
	}
}
