package engine

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/microflow/microflow/microflow/internal/stream"
)

// journaledInput makes standard input replayable. It gives what earlier runs
// stored, and then, unless they reached the end, stores and gives the live input.
type journaledInput struct {
	// stop ends a replay; ctx lasts longer, so that what has been read is still stored.
	stop, ctx context.Context
	journal   *stream.Journal
	live      *bufio.Reader
	notify    func(string)
	chunk     []byte
	err       error
}

func (in *journaledInput) Read(p []byte) (int, error) {
	for len(in.chunk) == 0 && in.err == nil {
		in.chunk, in.err = in.next()
	}
	if in.err != nil {
		return 0, in.err
	}
	n := copy(p, in.chunk)
	in.chunk = in.chunk[n:]
	return n, nil
}

func (in *journaledInput) next() ([]byte, error) {
	if in.journal.Ended() {
		return nil, io.EOF
	}
	chunk, replayed, err := in.journal.Replay(in.ctx)
	if err == nil && !replayed {
		return in.store()
	}
	if in.journal.Ended() {
		in.notify("an earlier run read standard input to its end, so that is replayed and the new input is not read; to read it, run with --fresh")
	}
	return chunk, cmp.Or(err, in.stop.Err())
}

// store takes whole lines where it can, so that a stop never leaves half of
// one to be joined to the next run's input.
func (in *journaledInput) store() ([]byte, error) {
	line, err := in.live.ReadSlice('\n')
	ends := errors.Is(err, io.EOF)
	if err != nil && !ends && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	chunk := bytes.Clone(line)
	more, _ := in.live.Peek(in.live.Buffered())
	more = more[:bytes.LastIndexByte(more, '\n')+1]
	chunk = append(chunk, more...)
	_, _ = in.live.Discard(len(more)) // it is buffered
	return chunk, in.journal.Store(in.ctx, chunk, ends)
}
