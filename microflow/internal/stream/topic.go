package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/record"
)

// Topic is where a stream is kept.
type Topic struct {
	Log  log.Log
	Name string
	// Fingerprint tells the stream from that of another version of the flow.
	Fingerprint uint64
}

// Progress is how far a stream has been written or read.
type Progress struct {
	Number uint64
	// Mark is the highest that an entry carried.
	Mark record.Mark
}

// Reaches reports whether p has all that q has.
func (p Progress) Reaches(q Progress) bool {
	return p.Number >= q.Number && p.Mark.Compare(&q.Mark) >= 0
}

var errOtherFlow = errors.New("it holds the records of another version of this flow; " + startOver +
	" (and if micro-workflows run apart, use the files of one refactor, and start with those upstream)")

func (t Topic) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("topic %s: %w", t.Name, err)
}

// parse reads an entry's header, and checks that it is of this stream.
func (t Topic) parse(c *codec, entry *log.Entry, h *header) error {
	if err := c.parse(entry.Header, h); err != nil {
		return fmt.Errorf("offset %d: %w", entry.Offset, err)
	}
	if h.fingerprint != t.Fingerprint {
		return errOtherFlow
	}
	return nil
}

// last returns the header of the topic's last entry, or the zero header.
func (t Topic) last(ctx context.Context) (h header, err error) {
	first, next, err := t.Log.Bounds(ctx, t.Name)
	if err != nil || first == next {
		return h, t.fail(err)
	}
	cursor, err := t.Log.Read(t.Name, next-1)
	if err != nil {
		return h, t.fail(err)
	}
	defer cursor.Close()
	// If the last offset is a transaction's marker, no entry will come.
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	entries, err := cursor.Next(ctx)
	if err == nil {
		err = t.parse(new(codec), &entries[len(entries)-1], &h)
	}
	return h, t.fail(err)
}

// Ended reports whether the topic holds the whole stream.
func (t Topic) Ended(ctx context.Context) (bool, error) {
	h, err := t.last(ctx)
	return h.hasMark && h.mark.IsEnd(), err
}

// Clear drops all that the topic holds, so that the stream starts again.
func (t Topic) Clear(ctx context.Context) error {
	first, next, err := t.Log.Bounds(ctx, t.Name)
	if err == nil && first < next {
		err = t.Log.Trim(ctx, t.Name, next)
	}
	return t.fail(err)
}
