package engine

import (
	"cmp"
	"slices"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/queue"
	"github.com/microflow/microflow/microflow/internal/record"
)

// merge joins a vertex's inputs into one stream, ordered by root and then by
// input. It passes a record on only when no input can still have an earlier one,
// so the order is the same however the inputs' arrivals interleave.
type merge struct {
	piece  *piece
	target *vertex
	// inputs is ordered by bound. Bounds only rise, so they are refreshed when they come to the top.
	inputs queue.Heap[*mergeInput]
	mark   record.Mark
	path   []byte
}

type mergeInput struct {
	merge *merge
	from  flow.Ref
	index int
	queue backlog
	mark  record.Mark
	// bound was, when last looked at, the earliest that this input could give.
	bound record.Mark
}

func newMerge(p *piece, target *vertex) *merge {
	m := &merge{piece: p, target: target, mark: record.Start()}
	m.inputs.Less = func(a, b **mergeInput) bool {
		return cmp.Or((*a).bound.Compare(&(*b).bound), (*a).index-(*b).index) < 0
	}
	for i, ref := range target.From {
		m.inputs.Push(&mergeInput{
			merge: m, from: ref, index: i, mark: record.Start(), bound: record.Start(),
			queue: backlog{limit: p.config.MergeMemory / len(target.From), dir: p.config.DataDir},
		})
	}
	return m
}

func (in *mergeInput) receive(r *record.Record) {
	in.mark.Raise(record.Mark{Root: r.Root})
	in.merge.piece.fail(in.queue.push(r))
}

func (in *mergeInput) advance(mark record.Mark) {
	in.mark.Raise(mark)
	in.merge.release()
}

func (m *merge) release() {
	for m.piece.err == nil {
		in := *m.inputs.Top()
		head, err := in.queue.head()
		m.piece.fail(err)
		bound := in.mark
		if head != nil {
			bound = record.Mark{Root: head.Root}
		}
		if in.bound.Raise(bound) {
			m.inputs.Sink()
			continue
		}
		if head == nil {
			if m.mark.Raise(bound) {
				m.target.advance(bound)
			}
			return
		}
		m.path = append(record.AppendStep(m.path[:0], uint64(in.index)), head.Path...)
		head.Path = m.path
		m.target.receive(head)
		in.queue.pop()
	}
}

// waitingFor returns the input that holds up records of the others, if one does.
func (m *merge) waitingFor() (flow.Ref, bool) {
	return (*m.inputs.Top()).from, slices.ContainsFunc(m.inputs.Items, func(in *mergeInput) bool { return !in.queue.empty() })
}

func (m *merge) close() {
	for _, in := range m.inputs.Items {
		in.queue.close()
	}
}
