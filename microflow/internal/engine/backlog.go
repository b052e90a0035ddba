package engine

import (
	"fmt"

	"github.com/microflow/microflow/microflow/internal/record"
)

// backlog is the queue of one input of a merge. Past its limit it spills to
// disk, since making the input wait would also hold up its other readers.
type backlog struct {
	limit int
	dir   string

	// The oldest records are in memory, later ones in the file being read, and
	// the latest in the one being written. With two, an input that stays a
	// fixed distance ahead for ever takes bounded disk.
	records          []record.Record
	bytes            int
	reading, writing *spill
}

func (b *backlog) spilled() bool { return b.reading != nil || b.writing != nil }

func (b *backlog) empty() bool { return len(b.records) == 0 && !b.spilled() }

// crowded reports whether more input would soon spill.
func (b *backlog) crowded() bool { return b.spilled() || b.bytes > b.limit/2 }

func (b *backlog) hasRoom() bool { return b.bytes < b.limit || len(b.records) == 0 }

func (b *backlog) push(r *record.Record) (err error) {
	if !b.spilled() && b.hasRoom() {
		b.hold(r.Clone())
		return nil
	}
	if b.writing == nil {
		b.writing, err = newSpill(b.dir)
	}
	if err == nil {
		err = b.writing.write(r)
	}
	return spillError(err)
}

func (b *backlog) hold(r record.Record) {
	b.records = append(b.records, r)
	b.bytes += r.Footprint()
}

// head returns the oldest record, or nil.
func (b *backlog) head() (*record.Record, error) {
	if len(b.records) == 0 {
		if err := b.refill(); err != nil || len(b.records) == 0 {
			return nil, spillError(err)
		}
	}
	return &b.records[0], nil
}

func (b *backlog) pop() {
	b.bytes -= b.records[0].Footprint()
	b.records[0], b.records = record.Record{}, b.records[1:]
}

func (b *backlog) refill() error {
	for b.spilled() && b.hasRoom() {
		if b.reading == nil {
			b.reading, b.writing = b.writing, nil
			if err := b.reading.rewind(); err != nil {
				return err
			}
		}
		r, err := b.reading.read()
		if err != nil {
			return err
		}
		if b.hold(r); b.reading.records == 0 {
			b.reading.drop()
			b.reading = nil
		}
	}
	return nil
}

func (b *backlog) close() {
	b.reading.drop()
	b.writing.drop()
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep on disk the records that wait in a merge: %w; free some space, or give a data directory that has it", err)
}
