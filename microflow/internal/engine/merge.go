package engine

import (
	"slices"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/record"
)

// merge joins a vertex's inputs into one stream. It queues their records until its order lets them go.
type merge struct {
	piece  *piece
	target *vertex
	inputs []*mergeInput
	order  mergeOrder
}

type mergeOrder interface {
	// release passes on the records and the mark that it can.
	release()
	// awaited returns the input without which the next record cannot go.
	awaited() *mergeInput
}

type mergeInput struct {
	merge *merge
	from  flow.Ref
	index int
	queue backlog
	mark  record.Mark
	// received sums up the records so far.
	received tally
}

// tally tells whether an input has given the same records as on an earlier run.
type tally struct{ count, sum uint64 }

func (t *tally) add(r *record.Record) {
	const prime = 1099511628211
	t.count++
	t.sum = ((t.sum^uint64(r.Root.At))*prime ^ r.Root.Number) * prime
}

func newMerge(p *piece, target *vertex) *merge {
	m := &merge{piece: p, target: target}
	for i, ref := range target.From {
		m.inputs = append(m.inputs, &mergeInput{
			merge: m, from: ref, index: i, mark: record.Start(),
			queue: backlog{limit: p.config.MergeMemory / len(target.From), dir: p.config.DataDir},
		})
	}
	if target.ByArrival {
		m.order = newByArrival(m)
	} else {
		m.order = newByPosition(m)
	}
	return m
}

func (in *mergeInput) receive(r *record.Record) {
	in.mark.Raise(record.Mark{Root: r.Root})
	in.received.add(r)
	in.merge.piece.fail(in.queue.push(r))
}

func (in *mergeInput) advance(mark record.Mark) {
	in.mark.Raise(mark)
	in.merge.order.release()
}

// head returns the input's oldest queued record, or nil.
func (in *mergeInput) head() *record.Record {
	head, err := in.queue.head()
	in.merge.piece.fail(err)
	return head
}

// waitingFor returns the input that holds up records of the others, if one does.
func (m *merge) waitingFor() (flow.Ref, bool) {
	if !slices.ContainsFunc(m.inputs, func(in *mergeInput) bool { return !in.queue.empty() }) {
		return flow.Ref{}, false
	}
	return m.order.awaited().from, true
}

func (m *merge) close() {
	for _, in := range m.inputs {
		in.queue.close()
	}
}
