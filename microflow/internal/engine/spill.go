package engine

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"github.com/microflow/microflow/microflow/internal/record"
)

// spill is a temporary file of records, first written and then read.
type spill struct {
	file    *os.File
	buffer  *bufio.ReadWriter
	records int
	frame   []byte
	decoder record.Decoder
}

func newSpill(dir string) (*spill, error) {
	file, err := os.CreateTemp(dir, "microflow-merge-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // where that is allowed, not even a crash leaves it behind
	return &spill{file: file, buffer: bufio.NewReadWriter(bufio.NewReader(file), bufio.NewWriter(file))}, nil
}

func (s *spill) write(r *record.Record) error {
	s.frame = binary.BigEndian.AppendUint64(append(s.frame[:0], 0, 0, 0, 0), uint64(r.Born))
	s.frame = r.AppendJSON(record.AppendStamp(s.frame, r))
	binary.BigEndian.PutUint32(s.frame, uint32(len(s.frame)-4))
	s.records++
	_, err := s.buffer.Write(s.frame)
	return err
}

func (s *spill) rewind() error {
	err := s.buffer.Flush()
	if err == nil {
		_, err = s.file.Seek(0, io.SeekStart)
	}
	return err
}

func (s *spill) read() (r record.Record, err error) {
	var size uint32
	if err := binary.Read(s.buffer, binary.BigEndian, &size); err != nil {
		return r, err
	}
	s.frame = slices.Grow(s.frame[:0], int(size))[:size]
	if _, err := io.ReadFull(s.buffer, s.frame); err != nil {
		return r, err
	}
	s.records--
	frame := record.Cutter{Rest: s.frame}
	r.Born = int64(frame.Uint64())
	frame.Stamp(&r)
	err = s.decoder.Decode(string(frame.Rest), &r)
	return r, err
}

// drop takes a nil spill too.
func (s *spill) drop() {
	if s != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name()) // nothing in it is needed
	}
}
