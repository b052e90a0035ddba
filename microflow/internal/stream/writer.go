package stream

import (
	"context"
	"errors"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/record"
)

// Writer appends a stream to its topic. It is given the stream from the start,
// and skips, but checks, the part that an earlier run left there.
type Writer struct {
	topic Topic
	key   []record.Field
	// held is the last entry that was in the topic when the writer opened it.
	held header
	// reach also counts the root of its record, which may have further records to come.
	reach Progress
	// latest describes the last record given; its header waits for a mark to carry.
	latest  header
	waiting bool
	sent    record.Mark

	codec   codec
	entries []log.Entry
	bytes   []byte
}

// NewWriter opens a topic. The key fields make each entry's Kafka key.
func NewWriter(ctx context.Context, topic Topic, key []string) (*Writer, error) {
	held, err := topic.last(ctx)
	w := &Writer{topic: topic, key: record.Fields(key), held: held, latest: header{fingerprint: topic.Fingerprint}, sent: record.Start()}
	if held.hasMark {
		w.sent = held.mark
	}
	w.reach = Progress{held.number, w.sent}
	if stamp := (record.Cutter{Rest: held.stamp}); len(held.stamp) > 0 {
		last := record.Mark{Through: true}
		stamp.Root(&last.Root)
		w.reach.Mark.Raise(last)
	}
	return w, err
}

// Held returns how far the topic reached when it was opened.
func (w *Writer) Held() Progress { return w.reach }

// Replaying reports whether the writer is still skipping what the topic has.
func (w *Writer) Replaying() bool { return w.latest.number < w.held.number }

// Progress returns what a reader will have once it has read all that was flushed.
func (w *Writer) Progress() Progress { return Progress{max(w.latest.number, w.held.number), w.sent} }

var errDiverged = errors.New("this run gives other records than the topic already holds, so the input has changed " +
	"or an operator is not repeatable; " + startOver)

// Write buffers a record.
func (w *Writer) Write(ctx context.Context, r *record.Record) error {
	const flushBytes = 256 << 10
	if len(w.bytes) >= flushBytes {
		if err := w.Flush(ctx, nil, 0); err != nil {
			return err
		}
	}
	w.seal()
	start := len(w.bytes)
	w.bytes = r.AppendJSON(w.bytes)
	value := w.bytes[start:]
	h := &w.latest
	h.number, h.born, h.stamp, h.hasMark = h.number+1, r.Born, record.AppendStamp(h.stamp[:0], r), false
	h.sum = extendSum(h.sum, h.stamp, value)

	if h.number <= w.held.number {
		if w.bytes = w.bytes[:start]; h.number == w.held.number && h.sum != w.held.sum {
			return w.topic.fail(errDiverged)
		}
		return nil
	}
	if w.held.hasMark && w.held.mark.Excludes(&r.Root) {
		return w.topic.fail(errDiverged)
	}
	w.entries, w.waiting = append(w.entries, log.Entry{Key: w.appendKey(r), Value: value}), true
	return nil
}

// appendKey returns the key as people would write it, with no quotes around a lone text.
func (w *Writer) appendKey(r *record.Record) []byte {
	start := len(w.bytes)
	var err error
	if w.bytes, err = record.AppendKey(w.bytes, w.key, r); err != nil || len(w.key) == 0 {
		return nil
	}
	if v, _ := w.key[0].Lookup(r); len(w.key) == 1 && v.Kind() == record.KindText {
		w.bytes = append(w.bytes[:start], v.String()...)
	}
	return w.bytes[start:]
}

// seal gives the last entry its header.
func (w *Writer) seal() {
	if w.waiting {
		start := len(w.bytes)
		w.bytes = w.codec.append(w.bytes, &w.latest)
		w.entries[len(w.entries)-1].Header, w.waiting = w.bytes[start:], false
	}
}

// Buffered reports whether a mark could travel with a record, at no cost.
func (w *Writer) Buffered() bool { return w.waiting }

// Flush appends the buffered records, and the mark if there is one and it is
// news. At the end of the stream it waits until the log has stored everything.
func (w *Writer) Flush(ctx context.Context, mark *record.Mark, born int64) error {
	ends := mark != nil && mark.IsEnd()
	if ends && w.Replaying() {
		return w.topic.fail(errDiverged)
	}
	if mark != nil && !w.Replaying() && w.sent.Raise(*mark) {
		if !w.waiting {
			w.entries, w.waiting = append(w.entries, log.Entry{}), true
			w.latest.stamp, w.latest.born = w.latest.stamp[:0], born
		}
		w.latest.mark, w.latest.hasMark = *mark, true
	}
	w.seal()
	var err error
	if len(w.entries) > 0 {
		err = w.topic.Log.Append(ctx, w.topic.Name, w.entries)
	}
	w.entries, w.bytes = w.entries[:0], w.bytes[:0]
	if err == nil && ends {
		return w.Sync(ctx)
	}
	return w.topic.fail(err)
}

// Sync waits until the log has stored what was flushed.
func (w *Writer) Sync(ctx context.Context) error {
	return w.topic.fail(w.topic.Log.Sync(ctx, w.topic.Name))
}
