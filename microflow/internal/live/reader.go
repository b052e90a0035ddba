// Package live reads pipes and terminals in a way that can be stopped without losing what was taken from them.
package live

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

// grace is how long a stop waits for the rest of a line, and an end for a stop.
const grace = 100 * time.Millisecond

// NewReader returns a reader of an input that it opens when first read. Once
// the context ends, it goes on to the end of the current line if that comes
// soon, and then returns the context's error. It never reads ahead.
func NewReader(ctx context.Context, open func() (io.Reader, error)) io.Reader {
	return &reader{ctx: ctx, open: sync.OnceValues(open), results: make(chan result, 1)}
}

type reader struct {
	ctx  context.Context
	open func() (io.Reader, error)
	// A read that is given up on goes on in its goroutine, so it has a buffer of its own.
	buffer  []byte
	results chan result
	midLine bool
	giveUp  <-chan time.Time
	err     error
}

type result struct {
	n   int
	err error
}

func (r *reader) Read(p []byte) (int, error) {
	if r.err == nil && r.ctx.Err() != nil {
		if p = p[:min(1, len(p))]; !r.midLine {
			r.err = r.ctx.Err()
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	r.buffer = slices.Grow(r.buffer[:0], len(p))[:len(p)]
	go func() { r.results <- r.readOnce() }()
	for stop := r.ctx.Done(); ; {
		select {
		case got := <-r.results:
			if got.n > 0 {
				r.midLine = r.buffer[got.n-1] != '\n'
			}
			r.err = got.err
			return copy(p, r.buffer[:got.n]), r.err
		case <-stop:
			if stop = nil; r.giveUp == nil {
				r.giveUp = time.After(grace)
			}
		case <-r.giveUp:
			r.err = r.ctx.Err()
			return 0, r.err
		}
	}
}

func (r *reader) readOnce() result {
	in, err := r.open()
	if err != nil {
		return result{0, err}
	}
	n, err := in.Read(r.buffer)
	if errors.Is(err, io.EOF) && isPipe(in) {
		// Ctrl-C also kills the sender. Taking that for the end of the input would close windows too early.
		select {
		case <-r.ctx.Done():
			err = r.ctx.Err()
		case <-time.After(grace):
		}
	}
	return result{n, err}
}

func isPipe(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}
