package connector

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/microflow/microflow/microflow/internal/table"
)

// errRewritten says that a file no longer has what was read from it.
var errRewritten = errors.New("it has been cut short or written anew")

// tail reads a file that may grow. At its end it returns table.ErrPending, until it is told that the file is complete.
type tail struct {
	file   *os.File
	offset int64
	// last has the latest bytes read, which show whether the file has been truncated and has grown again.
	last     []byte
	complete bool
}

func openTail(path string, complete bool) (*tail, error) {
	file, err := os.Open(path)
	return &tail{file: file, complete: complete || strings.HasSuffix(path, ".gz")}, err
}

func (t *tail) Read(p []byte) (int, error) {
	const witness = 256
	n, err := t.file.ReadAt(p, t.offset)
	// Checked afterwards, so that no bytes of the new contents pass for the old.
	var there [witness]byte
	if held, _ := t.file.ReadAt(there[:len(t.last)], t.offset-int64(len(t.last))); !bytes.Equal(there[:held], t.last) {
		return 0, errRewritten
	}
	t.offset, t.last = t.offset+int64(n), append(t.last, p[max(0, n-witness):n]...)
	t.last = t.last[max(0, len(t.last)-witness):]
	switch {
	case n > 0:
		return n, nil
	case errors.Is(err, io.EOF) && !t.complete:
		return 0, table.ErrPending
	}
	return 0, err
}

// hasALine reports whether enough has been written to tell the format by.
func (t *tail) hasALine() bool {
	start := make([]byte, 4096)
	n, _ := t.file.ReadAt(start, 0)
	text := bytes.TrimLeft(start[:n], "\ufeff[{ \t\r\n")
	return n == len(start) || bytes.ContainsAny(text, "\r\n}")
}

// isReplaced reports whether another file has the path. A writer
// may go on in a file that has been renamed, until it has begun the new one.
func (t *tail) isReplaced(path string) bool {
	own, err := t.file.Stat()
	current, gone := os.Stat(path)
	return err == nil && gone == nil && !os.SameFile(own, current) && current.Size() > 0
}

var (
	// What rotation adds to a name: .1, -20260301, _2026-03-01.gz
	rotationSuffix = regexp.MustCompile(`^[._-]\d[\d._T-]*(\.gz)?$|^\.(old|bak)$`)
	digitRun       = regexp.MustCompile(`\d+`)
)

// isRotationOf takes readings.csv.1 and readings-20260301.csv.gz for rotations of readings.csv.
func isRotationOf(name, base string) bool {
	extension := filepath.Ext(base)
	if suffix, ok := strings.CutPrefix(name, base); ok {
		return rotationSuffix.MatchString(suffix)
	}
	suffix, hasStem := strings.CutPrefix(strings.TrimSuffix(name, ".gz"), strings.TrimSuffix(base, extension))
	suffix, hasExtension := strings.CutSuffix(suffix, extension)
	return hasStem && hasExtension && rotationSuffix.MatchString(suffix)
}

// rotations returns the files that a path may have been renamed or copied to, and that were written at or after a time, oldest first.
func rotations(path string, since int64) []string {
	entries, _ := os.ReadDir(filepath.Dir(path))
	var found []fs.FileInfo
	for _, entry := range entries {
		if !isRotationOf(entry.Name(), filepath.Base(path)) {
			continue
		}
		// Tools that compress a file keep only the whole seconds of its time.
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.ModTime().Unix() >= since/int64(time.Second)-1 {
			found = append(found, info)
		}
	}
	slices.SortStableFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	paths := make([]string, len(found))
	for i, info := range found {
		paths[i] = filepath.Join(filepath.Dir(path), info.Name())
	}
	return paths
}

// namedAlike reports whether two names differ only in their numbers and their compression.
func namedAlike(a, b string) bool {
	pattern := func(name string) string { return digitRun.ReplaceAllString(strings.TrimSuffix(name, ".gz"), "0") }
	return pattern(a) == pattern(b)
}
