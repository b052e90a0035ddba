package pebbledb

import (
	"errors"
	"log"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// patientDisk makes writes wait for space. Pebble panics if one to its write-ahead log fails, and repeats a failed flush without a pause.
// A sync is never repeated, since a second one can succeed without having written anything.
type patientDisk struct {
	vfs.FS
	dir string

	mu sync.Mutex
	// full is when it was last found so.
	full time.Time
}

func (d *patientDisk) noteIfFull(err error) bool {
	if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.full) > time.Minute {
		log.Printf("warning: the disk of %s is full; waiting until some space is freed", d.dir)
	}
	d.full = time.Now()
	return true
}

func (d *patientDisk) insist(attempt func() error) error {
	for {
		if err := attempt(); !d.noteIfFull(err) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (d *patientDisk) open(attempt func() (vfs.File, error)) (vfs.File, error) {
	f := patientFile{disk: d}
	if err := d.insist(func() (err error) {
		f.File, err = attempt()
		return err
	}); err != nil {
		return nil, err
	}
	return f, nil
}

func (d *patientDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category != "pebble-compaction" {
		return d.open(func() (vfs.File, error) { return d.FS.Create(name, category) })
	}
	// A compaction is left to fail, which gives back the space that it took, and is only slowed.
	d.mu.Lock()
	pause := time.Second - time.Since(d.full)
	d.mu.Unlock()
	time.Sleep(pause)
	return d.FS.Create(name, category)
}

func (d *patientDisk) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(func() (vfs.File, error) { return d.FS.ReuseForWrite(from, to, category) })
}

func (d *patientDisk) Rename(from, to string) error {
	return d.insist(func() error { return d.FS.Rename(from, to) })
}

type patientFile struct {
	vfs.File
	disk *patientDisk
}

func (f patientFile) Write(p []byte) (written int, err error) {
	err = f.disk.insist(func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}
