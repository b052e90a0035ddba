package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/record"
)

// recent is how far back a repeat is compared with the record that was taken.
const recent = 4096

// Reader gives each record of a stream exactly once, in order.
type Reader struct {
	topic   Topic
	cursor  log.Cursor
	pending []log.Entry

	progress Progress
	// mark also has what the records themselves show of the stream's progress.
	mark   record.Mark
	born   int64
	offset int64
	// sums[n%recent] is the checksum of the first n records.
	sums [recent]uint32

	codec   codec
	header  header
	decoder record.Decoder
	record  record.Record
}

// NewReader opens a topic at its start.
func NewReader(ctx context.Context, topic Topic) (*Reader, error) {
	r := &Reader{topic: topic, progress: Progress{Mark: record.Start()}, mark: record.Start()}
	var err error
	if r.offset, _, err = topic.Log.Bounds(ctx, topic.Name); err == nil {
		r.cursor, err = topic.Log.Read(topic.Name, r.offset)
	}
	return r, topic.fail(err)
}

// Mark returns what holds after the records so far, and when its cause was read.
func (r *Reader) Mark() (mark record.Mark, born int64) { return r.mark, r.born }

// Progress returns how far the stream has been read, and the offset of the next entry.
func (r *Reader) Progress() (Progress, int64) { return r.progress, r.offset }

// Read waits for entries, and adds the records among those at hand to the batch.
func (r *Reader) Read(ctx context.Context, b *record.Batch) (err error) {
	if len(r.pending) == 0 {
		if r.pending, err = r.cursor.Next(ctx); errors.Is(err, log.ErrMissing) {
			err = fmt.Errorf("%w; %s", err, startOver)
		}
	}
	for err == nil && len(r.pending) > 0 && !b.Full() && !r.mark.IsEnd() {
		err = r.take(&r.pending[0], b)
		r.offset, r.pending = r.pending[0].Offset+1, r.pending[1:]
	}
	return r.topic.fail(err)
}

func (r *Reader) take(entry *log.Entry, b *record.Batch) error {
	h, have := &r.header, r.progress.Number
	if err := r.topic.parse(&r.codec, entry, h); err != nil {
		return err
	}
	switch isRecord := len(h.stamp) > 0; {
	case h.number == have+1 && isRecord:
		if err := r.accept(entry, b); err != nil {
			return err
		}
	case h.number > have:
		lastMissing := h.number
		if isRecord {
			lastMissing--
		}
		return fmt.Errorf("records %d to %d are missing before offset %d; the topic must not expire or be compacted; %s",
			have+1, lastMissing, entry.Offset, startOver)
	case have-h.number < recent && h.sum != r.sums[h.number%recent],
		h.number < have && h.hasMark && h.mark.Excludes(&r.record.Root): // it rules out a record that was taken
		return errTwoWriters(h.number)
	}
	if r.born = h.born; h.hasMark {
		r.progress.Mark.Raise(h.mark)
		r.mark.Raise(h.mark)
	}
	return nil
}

func (r *Reader) accept(entry *log.Entry, b *record.Batch) error {
	h := &r.header
	if h.sum != extendSum(r.sums[(h.number-1)%recent], h.stamp, entry.Value) {
		return errTwoWriters(h.number)
	}
	stamp := record.Cutter{Rest: h.stamp}
	stamp.Stamp(&r.record)
	if err := r.decoder.Decode(string(entry.Value), &r.record); err != nil || stamp.Damaged {
		return fmt.Errorf("offset %d: %w", entry.Offset, errDamaged)
	}
	r.record.Born = h.born
	b.Add(&r.record, false)
	r.progress.Number, r.sums[h.number%recent] = h.number, h.sum
	r.mark.Raise(record.Mark{Root: r.record.Root})
	return nil
}

func errTwoWriters(number uint64) error {
	return fmt.Errorf("the records up to number %d were written twice with different contents, so their writer started over or ran twice on different input, "+
		"or an operator is not repeatable; %s, upstream first", number, startOver)
}

// Close releases the cursor.
func (r *Reader) Close() error { return r.cursor.Close() }
