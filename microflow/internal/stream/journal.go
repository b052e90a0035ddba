package stream

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/record"
)

// Journal stores what cannot be replayed, before it is used. Two copies would
// give one number to different things, so it has one writer: the last to claim it.
type Journal struct {
	topic   Topic
	cursor  log.Cursor
	pending []log.Entry
	codec   codec

	// own is this writer's epoch, and current that of the latest claim read.
	own, current string
	// latest is the last entry that counts.
	latest header
}

var errFenced = errors.New("another copy of this micro-workflow has started, and has taken over; run only one")

// OpenJournal claims a topic. Call Replay until it has no more, and then Store.
func OpenJournal(ctx context.Context, topic Topic) (*Journal, error) {
	j := &Journal{topic: topic, own: rand.Text()}
	_, err := topic.last(ctx) // a journal of another flow is left as it is
	if err != nil {
		return nil, err
	}
	first, _, err := topic.Log.Bounds(ctx, topic.Name)
	if err == nil {
		err = j.append(ctx, nil, header{})
	}
	if err == nil {
		j.cursor, err = topic.Log.Read(topic.Name, first)
	}
	return j, topic.fail(err)
}

// Ended reports whether the last entry has been replayed or stored.
func (j *Journal) Ended() bool { return j.latest.hasMark }

// Replay returns the next value that earlier writers stored, which is valid until the next call.
func (j *Journal) Replay(ctx context.Context) (value []byte, ok bool, err error) {
	for j.current != j.own && !ok && err == nil {
		value, ok, err = j.read(ctx)
	}
	return value, ok, j.topic.fail(err)
}

// Store returns once the value is durable, and seen to precede any other writer's claim.
func (j *Journal) Store(ctx context.Context, value []byte, last bool) error {
	err := j.append(ctx, value, header{number: j.latest.number + 1, sum: extendSum(j.latest.sum, nil, value), hasMark: last, mark: record.End()})
	for counted := false; !counted && err == nil; {
		if _, counted, err = j.read(ctx); j.current != j.own {
			err = errFenced
		}
	}
	return j.topic.fail(err)
}

func (j *Journal) append(ctx context.Context, value []byte, h header) error {
	h.fingerprint, h.stamp = j.topic.Fingerprint, []byte(j.own)
	if err := j.topic.Log.Append(ctx, j.topic.Name, []log.Entry{{Value: value, Header: j.codec.append(nil, &h)}}); err != nil {
		return err
	}
	return j.topic.Log.Sync(ctx, j.topic.Name)
}

// read takes one entry, and reports whether it counts.
func (j *Journal) read(ctx context.Context) (value []byte, counts bool, err error) {
	if len(j.pending) == 0 {
		if j.pending, err = j.cursor.Next(ctx); err != nil {
			return nil, false, err
		}
	}
	entry := &j.pending[0]
	j.pending = j.pending[1:]
	var h header
	switch err := j.topic.parse(&j.codec, entry, &h); {
	case err != nil:
		return nil, false, err
	case h.number == 0:
		j.current = string(h.stamp)
		return nil, false, nil
	case j.current != "" && (string(h.stamp) != j.current || h.number <= j.latest.number):
		return nil, false, nil
	case j.current == "" || h.number != j.latest.number+1 || h.sum != extendSum(j.latest.sum, nil, entry.Value):
		return nil, false, errors.New("part of the journal is missing; " + startOver)
	}
	j.latest = h
	return entry.Value, true, nil
}

// Close releases the cursor.
func (j *Journal) Close() error { return j.cursor.Close() }
