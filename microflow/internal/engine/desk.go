package engine

import (
	"fmt"
	"hash/crc32"

	"github.com/microflow/microflow/microflow/internal/policy"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/stream"
	"github.com/microflow/microflow/microflow/internal/task"
)

// desk stands before a vertex at which the fate of a record cannot be computed again: a task, or
// one that an operator may decide for. Records wait there in order. Each outcome is stored before
// it is used, and a later run uses the stored ones first, so the piece is a function of its input and this journal.
type desk struct {
	vertex *vertex
	piece  *piece
	clerk  clerk
	queue  backlog
	// mark is that of its input.
	mark record.Mark

	topic string
	// journal is nil if the log is not kept. used is how far its entries have been, and stored has the next.
	journal *stream.Journal
	used    stream.Progress
	stored  []task.Outcome
	// replayed says that the journal has no more entries of other copies.
	replayed bool
	// told is the suspension that the user knows of.
	told string
	text []byte
}

// clerk is what differs between a task and a vertex that computes.
type clerk interface {
	// intercept reports whether it has dealt with a record, which then need not wait.
	intercept(r *record.Record) bool
	// ready does what needs no outcome, and reports whether that many could be used now.
	ready(outcomes int) bool
	// decide returns new outcomes, of the oldest records.
	decide() []task.Outcome
	// use applies one to the oldest record, and reports whether that is done with.
	use(o *task.Outcome, r *record.Record) bool
	// blocked returns the failure of the oldest record if it stops or suspends the vertex, and else no Action.
	blocked() task.Outcome
	// resolve ends that, with an action or else another try at a record.
	resolve(action policy.Action, fixed *record.Record) error
	save()
}

// Queues that start with # are not carried into another generation, since a drain empties them.
const deskQueue = "#desk"

func newDesk(v *vertex) *desk {
	p := v.piece
	d := &desk{vertex: v, piece: p, queue: newBacklog(p, v.Name, deskQueue, p.crew.MergeMemory), mark: record.Start(), topic: p.outcomeTopic(v.Vertex)}
	if p.desks = append(p.desks, d); v.Task != nil {
		d.clerk = newCaller(d)
	} else {
		d.clerk = newReferee(d)
	}
	return d
}

func (d *desk) receive(r *record.Record) {
	if d.mark.Raise(record.Mark{Root: r.Root}); !d.clerk.intercept(r) {
		d.queue.push(r)
	}
}

func (d *desk) advance(mark record.Mark) {
	d.mark.Raise(mark)
	d.release()
}

// release uses the outcomes that it can, and passes on how far that has got.
func (d *desk) release() {
	p := d.piece
	for p.err == nil {
		if d.clerk.ready(0); d.stored == nil {
			p.fail(d.fetch())
		}
		if d.stored == nil || p.err != nil || !d.clerk.ready(len(d.stored)) {
			break
		}
		d.useStored()
	}
	if d.stored != nil && d.mark.IsEnd() {
		p.fail(d.diverged())
	}
	if p.err == nil {
		d.vertex.advance(d.promise())
	}
}

func (d *desk) promise() record.Mark {
	if head := d.queue.head(); head != nil {
		return record.Mark{Root: head.Root}
	}
	return d.mark
}

// fetch sets stored, if there is an entry to replay, or a new one to make.
func (d *desk) fetch() error {
	p := d.piece
	if !p.flowing && (p.leading || p.target == nil || d.used.Number >= p.target.Journals[d.topic].Number) {
		return nil
	}
	if d.journal != nil && !d.replayed {
		entry, ok, err := d.journal.Replay(p.ctx)
		if d.replayed = !ok; ok {
			d.stored, err = task.ParseEntry(entry)
		}
		if ok || err != nil {
			return d.explain(err)
		}
	}
	outcomes := d.clerk.decide()
	if outcomes == nil && d.attendBlocked() {
		outcomes = d.clerk.decide()
	}
	if d.stored = outcomes; outcomes == nil || d.journal == nil {
		return nil
	}
	for i := range outcomes {
		outcomes[i].Sum = d.sum(d.queue.at(i))
	}
	return d.journal.Store(p.ctx, task.AppendEntry(nil, outcomes), false)
}

func (d *desk) useStored() {
	for i := 0; i < len(d.stored) && d.piece.err == nil; i++ {
		if head := d.queue.head(); head == nil || d.journal != nil && !d.replayed && d.sum(head) != d.stored[i].Sum {
			d.piece.fail(d.diverged())
		} else if d.clerk.use(&d.stored[i], head) {
			d.queue.pop()
		}
	}
	if d.stored = nil; d.journal != nil {
		d.used = d.journal.Progress()
	}
}

func (d *desk) sum(r *record.Record) uint32 {
	if r == nil { // it is damaged, and the piece has failed
		return 0
	}
	d.text = r.AppendJSON(d.text[:0])
	return crc32.ChecksumIEEE(d.text)
}

func (d *desk) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q: %w", d.vertex.Name, err)
}

func (d *desk) diverged() error { return errDiverged(d.vertex.Name) }

// behind reports whether an earlier run got further.
func (d *desk) behind() bool { return d.stored != nil || d.journal != nil && !d.replayed }

// id names a waiting record, the same in every copy and after any crash.
func (d *desk) id(place int) string {
	shard := ""
	if d.piece.shard != nil {
		shard = fmt.Sprint(".", d.piece.shard.Number)
	}
	return fmt.Sprintf("%s%s-%x-%d", d.vertex.Name, shard, d.piece.series, d.queue.First+uint64(place)+1)
}

func (d *desk) save() {
	d.queue.saveAs(d.vertex.Name, deskQueue)
	d.clerk.save()
}
