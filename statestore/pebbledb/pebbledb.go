// Package pebbledb opens the Pebble stores of the embedded log and of state, so that they outlast a full disk.
package pebbledb

import (
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2"
)

// Open replaces the options' logger and listener, and wraps their file system.
func Open(dir string, options *pebble.Options) (*pebble.DB, error) {
	disk := &patientDisk{FS: options.FS, dir: dir}
	options.FS, options.Logger = disk, logger{pebble.DefaultLogger, dir}
	options.EventListener = &pebble.EventListener{BackgroundError: func(err error) {
		if !disk.noteIfFull(err) {
			log.Printf("warning: the store in %s: %v", dir, err)
		}
	}}
	return pebble.Open(dir, options)
}

// logger drops Pebble's news of compactions, and keeps its errors.
type logger struct {
	pebble.Logger
	dir string
}

func (logger) Infof(string, ...any) {}

// Fatalf must not return: Pebble calls it where it cannot tell what the disk holds.
func (l logger) Fatalf(format string, args ...any) {
	l.Logger.Fatalf("the store in %s cannot go on: %s; check its disk, and run again", l.dir, fmt.Sprintf(format, args...))
}
