package engine

import (
	"context"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/stream"
)

// newPiece builds a micro-workflow's vertices and connects them. It opens nothing.
func newPiece(ctx context.Context, m *flow.Microflow, config *Config) *piece {
	p := &piece{Microflow: m, config: config, ctx: ctx, held: record.Start(), stats: Stats{Name: m.Name}, vertices: map[string]*vertex{}}
	p.status = status{stats: p.stats, written: map[string]stream.Progress{}, read: map[string]stream.Progress{}, offsets: map[string]int64{}}
	outlets := map[flow.Ref]*outlet{}
	for _, topic := range m.Reads {
		f := newFeed(p)
		f.topic, f.out = topic.Name, &outlet{}
		p.topics, outlets[topic.From] = append(p.topics, f), f.out
		p.status.read[topic.Name], p.status.offsets[topic.Name] = stream.Progress{Mark: record.Start()}, 0
	}
	for _, definition := range m.Vertices {
		v := newVertex(p, definition)
		p.vertices[v.Name] = v
		for i, output := range v.Outputs {
			outlets[flow.Ref{Vertex: v.Name, Output: output.Name}] = &v.outlets[i]
		}
		p.connect(v, outlets)
	}
	for _, topic := range m.Writes {
		writer := &producer{piece: p, topic: topic, mark: record.Start()}
		p.producers = append(p.producers, writer)
		outlets[topic.From].add(writer)
	}
	for _, definition := range m.Vertices {
		for _, name := range []string{operator.Errors, operator.Late} {
			if out := outlets[flow.Ref{Vertex: definition.Name, Output: name}]; out != nil && len(out.receivers) == 0 {
				file := newRejects(p.vertices[definition.Name], name)
				p.unread = append(p.unread, file)
				out.add(file)
			}
		}
	}
	for _, f := range p.sources {
		f.queue = soleQueue(f.source.outlets)
	}
	for _, f := range p.topics {
		f.queue = soleQueue([]outlet{*f.out})
	}
	const perFeed = len(feed{}.batches) + 1
	p.inbox = make(chan delivery, perFeed*(len(p.sources)+len(p.topics)))
	return p
}

func (p *piece) connect(v *vertex, outlets map[flow.Ref]*outlet) {
	switch len(v.From) {
	case 0:
		f := newFeed(p)
		f.source, f.out = v, &v.outlets[0]
		p.sources = append(p.sources, f)
	case 1:
		outlets[v.From[0]].add(v)
	default:
		m := newMerge(p, v)
		p.merges = append(p.merges, m)
		for _, in := range m.inputs {
			outlets[in.from].add(in)
		}
	}
}

// soleQueue returns the merge input that the outlets lead to, if they lead nowhere else.
func soleQueue(outlets []outlet) *backlog {
	var readers []receiver
	for _, out := range outlets {
		for _, next := range out.receivers {
			if _, toFile := next.(*rejects); !toFile {
				readers = append(readers, next)
			}
		}
	}
	if len(readers) != 1 {
		return nil
	}
	switch next := readers[0].(type) {
	case *mergeInput:
		return &next.queue
	case *vertex:
		return soleQueue(next.outlets)
	}
	return nil
}
