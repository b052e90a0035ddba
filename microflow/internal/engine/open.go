package engine

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/live"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/stream"
)

// open takes all that the pieces need. Sinks come last, since opening one
// may empty its file, and that should not happen to a run that cannot start.
func (r *run) open(sources context.Context) error {
	for _, step := range []func(context.Context) error{r.prepareTopics, r.openTopics, r.openSources, r.openMerges} {
		if err := step(sources); err != nil {
			return err
		}
	}
	for _, p := range r.pieces {
		for _, definition := range p.Vertices {
			if definition.OpenSink == nil {
				continue
			}
			out, err := definition.OpenSink(operator.Environment{Stdout: r.config.Stdout, Resuming: r.config.Kept && !r.config.Fresh})
			if err != nil {
				return fmt.Errorf("%q: %w", definition.Name, err)
			}
			s, v := &sink{Sink: out, name: definition.Name, piece: p}, p.vertices[definition.Name]
			p.sinks, v.processor, v.sink = append(p.sinks, s), s, s
		}
		for _, file := range p.unread {
			_ = os.Remove(file.Path) // an earlier run's would mislead
		}
	}
	return nil
}

func (r *run) topic(t *flow.Topic) stream.Topic {
	return stream.Topic{Log: r.config.Log, Name: t.Name, Fingerprint: t.Fingerprint}
}

// journalTopic returns a vertex's journal, if it needs one and a later run could use it.
// It has no fingerprint: input is input whatever the flow, and a merge checks its own.
func (r *run) journalTopic(p *piece, v *flow.Vertex) (stream.Topic, bool) {
	return stream.Topic{Log: r.config.Log, Name: p.Flow.JournalTopic(v)}, r.config.Kept && v.NeedsJournal()
}

// openJournal returns nil if the vertex has none.
func (r *run) openJournal(ctx context.Context, p *piece, v *flow.Vertex) (*stream.Journal, error) {
	topic, ok := r.journalTopic(p, v)
	if !ok {
		return nil, nil
	}
	journal, err := stream.OpenJournal(ctx, topic)
	if err == nil {
		p.closers = append(p.closers, journal)
	}
	return journal, err
}

// prepareTopics creates the topics, read or written, so that pieces can start in any order.
func (r *run) prepareTopics(ctx context.Context) error {
	var names []string
	var owned []stream.Topic
	for _, p := range r.pieces {
		for _, t := range p.Reads {
			names = append(names, t.Name)
		}
		for _, t := range p.Writes {
			names, owned = append(names, t.Name), append(owned, r.topic(t))
		}
		for _, v := range p.Vertices {
			if journal, ok := r.journalTopic(p, v); ok {
				names, owned = append(names, journal.Name), append(owned, journal)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	err := r.config.Log.Create(ctx, slices.Compact(names)...)
	for i := 0; i < len(owned) && err == nil && r.config.Fresh; i++ {
		err = owned[i].Clear(ctx)
	}
	return err
}

func (r *run) openSources(ctx context.Context) error {
	for _, p := range r.pieces {
		for _, f := range p.sources {
			stdin := live.NewReader(ctx, func() (io.Reader, error) { return r.config.Stdin, nil })
			if journal, err := r.openJournal(ctx, p, f.source.Vertex); err != nil {
				return err
			} else if journal != nil {
				const chunkBytes = 256 << 10
				stdin = &journaledInput{ctx: r.ctx, stop: ctx, journal: journal, live: bufio.NewReaderSize(stdin, chunkBytes), notify: r.config.Notify}
			}
			source, err := f.source.OpenSource(ctx, operator.Environment{Stdin: stdin})
			if err != nil {
				return fmt.Errorf("%q: %w", f.source.Name, err)
			}
			p.closers = append(p.closers, source)
			f.read = func(ctx context.Context) error { return f.readSource(ctx, source) }
		}
	}
	return nil
}

func (r *run) openMerges(ctx context.Context) (err error) {
	for _, p := range r.pieces {
		for _, m := range p.merges {
			if order, ok := m.order.(*byArrival); ok {
				if order.journal, err = r.openJournal(ctx, p, m.target.Vertex); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *run) openTopics(ctx context.Context) (err error) {
	written, held := map[string]bool{}, uint64(0)
	for _, p := range r.pieces {
		for _, producer := range p.producers {
			from := producer.topic.From
			if producer.writer, err = stream.NewWriter(ctx, r.topic(producer.topic), p.vertices[from.Vertex].KeyOf(from.Output)); err != nil {
				return err
			}
			reach := producer.writer.Held()
			written[producer.topic.Name], held = true, held+reach.Number
			p.held.Raise(reach.Mark)
		}
	}
	if held > 0 {
		r.config.Notify(fmt.Sprintf("resuming: the topics hold %d records of an earlier run, which are checked and not written again", held))
	}
	for _, p := range r.pieces {
		for i, f := range p.topics {
			topic := r.topic(p.Reads[i])
			if !written[topic.Name] {
				if ended, err := topic.Ended(ctx); err != nil {
					return err
				} else if !ended && !r.config.Shared {
					return fmt.Errorf("the topic %s is not complete, and no other process can write to an embedded log; "+
						"run the micro-workflow that has %q first, or run them all on Kafka", topic.Name, p.Reads[i].From.Vertex)
				}
			}
			reader, err := stream.NewReader(ctx, topic)
			if err != nil {
				return err
			}
			p.closers = append(p.closers, reader)
			f.read = func(ctx context.Context) error { return f.readTopic(ctx, reader) }
		}
	}
	return nil
}
