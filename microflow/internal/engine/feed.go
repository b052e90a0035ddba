package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/stream"
)

// feed is a goroutine that decodes one source or topic for a piece. It has two
// batches: while the piece works on one, it fills the other.
type feed struct {
	piece *piece
	// credits has a token for each delivery that the feed may make.
	credits chan struct{}
	batches [2]record.Batch
	turn    int

	// source is set for a source, and topic for a topic of the consumer.
	source *vertex
	topic  string
	out    *outlet
	// read is the work of the goroutine.
	read func(context.Context) error
	// queue is set if all of the feed's records end up in one input of a merge.
	// Then the feed can wait while that is crowded, and no one else does.
	queue *backlog
}

// delivery is a batch on its way to the piece.
type delivery struct {
	feed  *feed
	items []record.Item
	// mark holds after the items; born is when its cause was read.
	mark record.Mark
	born int64
	// progress and offset say how far a topic has been read.
	progress stream.Progress
	offset   int64
	// last says that the feed has ended, been stopped, or met err.
	last bool
	err  error
}

func newFeed(p *piece) *feed {
	f := &feed{piece: p}
	f.credits = make(chan struct{}, len(f.batches))
	for i := range f.batches {
		f.batches[i].Limit = p.config.BatchSize
		f.credits <- struct{}{}
	}
	return f
}

// await takes a credit, which shows that every delivery but the latest is done with.
func (f *feed) await(ctx context.Context) bool {
	select {
	case <-f.credits:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// nextBatch may be called only with a credit in hand.
func (f *feed) nextBatch() *record.Batch {
	f.turn = 1 - f.turn
	f.batches[f.turn].Reset()
	return &f.batches[f.turn]
}

// deliver never waits: the inbox has room for every credit, and for each feed's last word.
func (f *feed) deliver(d delivery) {
	d.feed = f
	f.piece.inbox <- d
}

// finish tells the piece that no more will come. Being stopped is no error.
func (f *feed) finish(ctx context.Context, err error) {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil
	}
	f.deliver(delivery{last: true, err: err})
}

// readTopic is the consumer vertex's work for one topic.
func (f *feed) readTopic(ctx context.Context, reader *stream.Reader) error {
	for f.await(ctx) {
		batch := f.nextBatch()
		if err := reader.Read(ctx, batch); err != nil {
			return err
		}
		d := delivery{items: batch.Items}
		d.mark, d.born = reader.Mark()
		d.progress, d.offset = reader.Progress()
		if f.deliver(d); d.mark.IsEnd() {
			break
		}
	}
	return nil
}

func (f *feed) readSource(ctx context.Context, source operator.Source) error {
	pace := pacer{rate: f.source.Rate, held: f.piece.held}
	reading := ctx
	if source.Live() {
		reading = f.piece.ctx
	}
	for f.await(reading) {
		batch := f.nextBatch()
		err := source.Read(batch)
		items := batch.Items
		for i := range items {
			items[i].Root.Vertex = uint32(f.source.Index)
		}
		// All but the last slice of a paced batch.
		for n := pace.take(ctx, items); n < len(items); n = pace.take(ctx, items) {
			if n == 0 && source.Live() {
				break // stopped: the rest goes at once
			}
			f.deliverRead(items[:n], record.Mark{Root: items[n].Root})
			if items = items[n:]; !f.await(reading) {
				return nil
			}
		}
		mark := record.Start()
		if errors.Is(err, io.EOF) {
			f.deliverRead(items, record.End())
			return nil
		} else if len(items) > 0 {
			mark = record.Mark{Root: items[len(items)-1].Root, Through: true}
		}
		if f.deliverRead(items, mark); err != nil {
			return fmt.Errorf("%q: %w", f.source.Name, err)
		}
	}
	return nil
}

func (f *feed) deliverRead(items []record.Item, mark record.Mark) {
	born := time.Now().UnixNano()
	for i := range items {
		items[i].Born = born
	}
	f.deliver(delivery{items: items, mark: mark, born: born})
}
