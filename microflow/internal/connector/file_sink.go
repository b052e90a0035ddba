package connector

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/microflow/microflow/microflow/internal/record"
)

type fileSink struct {
	encode func(dst []byte, r *record.Record) ([]byte, error)
	buffer []byte
	out    io.Writer
	// file is nil for standard output, and regular is false for a pipe or a device.
	file    *os.File
	regular bool
	// matching says that the file may be an earlier run's, and has agreed with all output so far.
	matching bool
	offset   int64
	err      error
}

// create opens the file without O_APPEND, so each byte has a fixed offset, and
// a second copy of the vertex only writes the same bytes again.
func (s *fileSink) create(path string, resuming bool) error {
	mode := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if info, err := os.Stat(path); resuming && err == nil && info.Mode().IsRegular() {
		mode, s.matching = os.O_RDWR, true
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		s.file, err = os.OpenFile(path, mode, 0o666)
	}
	if err != nil {
		return fmt.Errorf("%w; choose a path that can be written", err)
	}
	info, err := s.file.Stat()
	s.out, s.regular = s.file, err == nil && info.Mode().IsRegular()
	return nil
}

func (s *fileSink) Write(r *record.Record) error {
	const flushBytes = 256 << 10
	buffer, err := s.encode(s.buffer, r)
	if err != nil {
		return err
	}
	if s.buffer = buffer; len(buffer) >= flushBytes {
		_ = s.Flush() // the engine's own Flush returns the error
	}
	return nil
}

func (s *fileSink) Flush() error {
	if len(s.buffer) > 0 && s.err == nil && s.matching {
		s.err = s.skipIfThere()
	}
	if len(s.buffer) > 0 && s.err == nil {
		_, s.err = s.out.Write(s.buffer)
	}
	s.buffer = s.buffer[:0]
	return s.err
}

// skipIfThere empties the buffer if the file has those bytes already. So a run
// that is stopped or refused while it replays leaves the earlier results whole.
func (s *fileSink) skipIfThere() error {
	there := make([]byte, len(s.buffer))
	if n, _ := s.file.ReadAt(there, s.offset); !bytes.Equal(there[:n], s.buffer) {
		return s.dropTheRest()
	}
	s.offset, s.buffer = s.offset+int64(len(there)), s.buffer[:0]
	return nil
}

func (s *fileSink) dropTheRest() error {
	s.matching = false
	_, err := s.file.Seek(s.offset, io.SeekStart)
	return cmp.Or(err, s.file.Truncate(s.offset))
}

func (s *fileSink) End() error {
	if s.matching {
		return s.dropTheRest()
	}
	return nil
}

func (s *fileSink) Close() error {
	err := s.Flush()
	if err == nil && s.regular {
		err = s.file.Sync()
	}
	if s.file != nil {
		err = cmp.Or(err, s.file.Close())
	}
	return err
}
