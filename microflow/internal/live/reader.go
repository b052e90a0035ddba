// Package live reads pipes and terminals in a way that can be interrupted.
package live

import (
	"context"
	"io"
	"sync"
)

// NewReader returns a reader that gives up with the context's error, which a
// blocked open or read of a pipe would not. It opens the input when first read.
func NewReader(ctx context.Context, open func() (io.ReadCloser, error)) io.Reader {
	out, in := io.Pipe()
	return &reader{out, sync.OnceFunc(func() {
		release := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
		go func() {
			defer release()
			source, err := open()
			if err == nil {
				defer source.Close()
				_, err = io.Copy(in, source)
			}
			in.CloseWithError(err)
		}()
	})}
}

type reader struct {
	pipe  io.Reader
	start func()
}

func (r *reader) Read(p []byte) (int, error) {
	r.start()
	return r.pipe.Read(p)
}
