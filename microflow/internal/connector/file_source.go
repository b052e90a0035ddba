package connector

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/microflow/microflow/microflow/internal/live"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/queue"
	"github.com/microflow/microflow/microflow/internal/record"
)

// fileSource merges the parts of a read_file by position. A part is open only
// from its turn to its end, so a glob of many consecutive files holds one open.
type fileSource struct {
	parts queue.Heap[*part]
	// taken says that the first part's head is used up.
	taken  bool
	stalls bool
	// lifetime ends with Close. A pipe may finish opening only after that.
	lifetime context.Context
	end      func()
}

func (in *fileInput) open(ctx context.Context, env operator.Environment) (operator.Source, error) {
	files, err := in.files()
	if err != nil {
		return nil, err
	}
	s := &fileSource{stalls: files[0].stalls}
	s.lifetime, s.end = context.WithCancel(context.Background())
	s.parts.Less = func(a, b **part) bool { return (*a).head.Root.Compare(&(*b).head.Root) < 0 }
	for _, f := range files {
		p := &part{file: f, in: in}
		if f.path == operator.StandardStream {
			p.live = env.Stdin
		} else if f.stalls {
			p.live = live.NewReader(ctx, func() (io.Reader, error) {
				pipe, err := os.Open(f.path)
				if err == nil {
					context.AfterFunc(s.lifetime, func() { _ = pipe.Close() })
				}
				return pipe, err
			})
		} else if err := p.findStart(); errors.Is(err, io.EOF) {
			continue
		} else if err != nil {
			return nil, err
		}
		s.parts.Push(p)
	}
	return s, nil
}

// findStart leaves the part closed, with the position of its first row as its head.
func (p *part) findStart() error {
	if err := p.open(); err != nil {
		return err
	}
	defer p.close()
	if err := p.advance(); err != nil {
		return err
	}
	p.head, p.ahead = &record.Record{Position: p.head.Position}, nil
	return nil
}

func (s *fileSource) Read(b *record.Batch) error {
	for !b.Full() {
		if len(s.parts.Items) == 0 {
			return io.EOF
		}
		p := *s.parts.Top()
		if p.reader == nil {
			if err := p.open(); err != nil {
				return err
			}
			s.taken = true
		}
		if !s.taken {
			if s.taken = true; !p.blank {
				b.Add(p.head, p.failed)
			}
			continue
		}
		if p.stalls && len(b.Items) > 0 && !p.reader.Ready() {
			break
		}
		s.taken = false
		switch err := p.advance(); {
		case err == nil:
			s.parts.Sink()
		case errors.Is(err, io.EOF):
			p.close()
			s.parts.Pop()
		default:
			return err
		}
	}
	return nil
}

func (s *fileSource) Live() bool { return s.stalls }

func (s *fileSource) Close() error {
	s.end()
	for _, p := range s.parts.Items {
		p.close()
	}
	return nil
}
