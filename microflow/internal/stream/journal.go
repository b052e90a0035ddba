package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/record"
)

// Journal makes input that cannot be read twice replayable: each chunk is
// stored in a topic before it is used. It gives what earlier runs stored, and
// then, unless they reached the end, goes on with the live input.
type Journal struct {
	ctx   context.Context
	topic Topic
	live  *bufio.Reader

	cursor  log.Cursor
	pending []log.Entry
	// stored is the number of chunks that earlier runs left.
	stored uint64
	latest header
	codec  codec
	chunk  []byte
}

// OpenJournal opens a topic as the journal of live.
func OpenJournal(ctx context.Context, topic Topic, live io.Reader) (*Journal, error) {
	const chunkBytes = 256 << 10
	j := &Journal{ctx: ctx, topic: topic, live: bufio.NewReaderSize(live, chunkBytes), latest: header{fingerprint: topic.Fingerprint}}
	last, err := topic.last(ctx)
	if j.stored = last.number; err != nil || j.stored == 0 {
		return j, err
	}
	first, _, err := topic.Log.Bounds(ctx, topic.Name)
	if err == nil {
		j.cursor, err = topic.Log.Read(topic.Name, first)
	}
	return j, topic.fail(err)
}

func (j *Journal) Read(p []byte) (n int, err error) {
	for len(j.chunk) == 0 && err == nil {
		switch {
		case j.latest.hasMark:
			err = io.EOF
		case j.latest.number < j.stored:
			err = j.topic.fail(j.replay())
		default:
			err = j.store()
		}
	}
	n = copy(p, j.chunk)
	j.chunk = j.chunk[n:]
	return n, err
}

func (j *Journal) replay() (err error) {
	if len(j.pending) == 0 {
		if j.pending, err = j.cursor.Next(j.ctx); err != nil {
			return err
		}
	}
	entry, before := &j.pending[0], j.latest
	j.pending = j.pending[1:]
	if err := j.topic.parse(&j.codec, entry, &j.latest); err != nil {
		return err
	}
	if j.latest.number != before.number+1 || j.latest.sum != extendSum(before.sum, nil, entry.Value) {
		return errors.New("part of the input is missing, or two copies stored theirs at once; " + startOver)
	}
	j.chunk = entry.Value
	return nil
}

// store takes whole lines where it can, so that a stop never leaves half of
// one to be joined to the next run's input.
func (j *Journal) store() error {
	line, err := j.live.ReadSlice('\n')
	ends := errors.Is(err, io.EOF)
	if err != nil && !ends && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	chunk := bytes.Clone(line)
	more, _ := j.live.Peek(j.live.Buffered())
	more = more[:bytes.LastIndexByte(more, '\n')+1]
	chunk = append(chunk, more...)
	_, _ = j.live.Discard(len(more)) // it is buffered

	h := &j.latest
	h.number, h.sum, h.hasMark, h.mark = h.number+1, extendSum(h.sum, nil, chunk), ends, record.End()
	err = j.topic.Log.Append(j.ctx, j.topic.Name, []log.Entry{{Value: chunk, Header: j.codec.append(nil, h)}})
	if err == nil {
		err = j.topic.Log.Sync(j.ctx, j.topic.Name)
	}
	if err == nil {
		j.chunk = chunk
	}
	return j.topic.fail(err)
}

// Close releases the cursor.
func (j *Journal) Close() error {
	if j.cursor == nil {
		return nil
	}
	return j.cursor.Close()
}
