package engine

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/microflow/microflow/microflow/internal/record"
)

// backlog is the queue of one input of a merge. Past its limit it spills to a
// file, since making the input wait would also hold up its other readers.
type backlog struct {
	limit int
	dir   string

	// The oldest records are in memory, and any later ones in the file.
	records []record.Record
	bytes   int
	spill   *spill
}

type spill struct {
	file    *os.File
	writer  *bufio.Writer
	reader  *bufio.Reader
	records int
	frame   []byte
	decoder record.Decoder
}

func (b *backlog) empty() bool { return len(b.records) == 0 && b.spill == nil }

// crowded reports whether more input would soon spill.
func (b *backlog) crowded() bool { return b.spill != nil || b.bytes > b.limit/2 }

func (b *backlog) push(r *record.Record) error {
	if b.spill == nil && (b.bytes < b.limit || len(b.records) == 0) {
		b.hold(r.Clone())
		return nil
	}
	if b.spill == nil {
		file, err := os.CreateTemp(b.dir, "microflow-merge-")
		if err != nil {
			return spillError(err)
		}
		_ = os.Remove(file.Name()) // where that is allowed, not even a crash leaves it behind
		b.spill = &spill{file: file, writer: bufio.NewWriter(file), reader: bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64))}
	}
	s := b.spill
	s.frame = binary.BigEndian.AppendUint64(append(s.frame[:0], 0, 0, 0, 0), uint64(r.Born))
	s.frame = r.AppendJSON(record.AppendStamp(s.frame, r))
	binary.BigEndian.PutUint32(s.frame, uint32(len(s.frame)-4))
	s.records++
	_, err := s.writer.Write(s.frame)
	return spillError(err)
}

func (b *backlog) hold(r record.Record) {
	b.records = append(b.records, r)
	b.bytes += r.Footprint()
}

// head returns the oldest record, or nil.
func (b *backlog) head() (*record.Record, error) {
	if len(b.records) == 0 && b.spill != nil {
		if err := b.refill(); err != nil {
			return nil, spillError(err)
		}
	}
	if len(b.records) == 0 {
		return nil, nil
	}
	return &b.records[0], nil
}

func (b *backlog) pop() {
	b.bytes -= b.records[0].Footprint()
	b.records[0], b.records = record.Record{}, b.records[1:]
}

func (b *backlog) refill() error {
	s := b.spill
	if err := s.writer.Flush(); err != nil {
		return err
	}
	for ; s.records > 0 && (len(b.records) == 0 || b.bytes < b.limit); s.records-- {
		var size uint32
		if err := binary.Read(s.reader, binary.BigEndian, &size); err != nil {
			return err
		}
		s.frame = slices.Grow(s.frame[:0], int(size))[:size]
		if _, err := io.ReadFull(s.reader, s.frame); err != nil {
			return err
		}
		frame := record.Cutter{Rest: s.frame}
		r := record.Record{Born: int64(frame.Uint64())}
		frame.Stamp(&r)
		if err := s.decoder.Decode(string(frame.Rest), &r); err != nil {
			return err
		}
		b.hold(r)
	}
	if s.records == 0 {
		b.dropFile()
	}
	return nil
}

func (b *backlog) dropFile() {
	if b.spill != nil {
		_, _ = b.spill.file.Close(), os.Remove(b.spill.file.Name()) // nothing in it is needed
		b.spill = nil
	}
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep on disk the records that wait in a merge: %w; free some space, or give a data directory that has it", err)
}
