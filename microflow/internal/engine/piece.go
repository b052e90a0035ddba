package engine

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/record"
)

// piece runs one micro-workflow. All its vertices are on one goroutine, and
// feeds decode its inputs on others.
type piece struct {
	*flow.Microflow
	config *Config
	// ctx ends when the run gives up.
	ctx context.Context

	inbox     chan delivery
	vertices  map[string]*vertex
	sources   []*feed
	topics    []*feed
	merges    []*merge
	sinks     []*sink
	producers []*producer
	// unread has the errors and late outputs that go to files.
	unread []*rejects
	// closers has the inputs to release afterwards.
	closers []io.Closer

	// running counts the feeds, and runningSources those of sources, that have not finished.
	running, runningSources int
	// withheld has a feed for each credit that it is owed.
	withheld []*feed
	stopping bool
	// born is that of the delivery in hand.
	born int64
	// leaving has the births of the records that the next flush sends off.
	leaving []births
	stats   Stats
	err     error

	// held is the furthest that an earlier run got in any of the topics written.
	held   record.Mark
	status status
}

type births struct{ born, count int64 }

// fail keeps the first error. Nothing leaves the piece after it.
func (p *piece) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *piece) leave(r *record.Record) {
	p.stats.Out++
	if n := len(p.leaving); n > 0 && p.leaving[n-1].born == r.Born {
		p.leaving[n-1].count++
	} else {
		p.leaving = append(p.leaving, births{r.Born, 1})
	}
}

// run works until every feed has finished, or something fails.
func (p *piece) run(stop <-chan struct{}) error {
	p.running, p.runningSources = len(p.sources)+len(p.topics), len(p.sources)
	var markDue <-chan time.Time
	for p.running > 0 && p.err == nil {
		var d delivery
		select {
		case d = <-p.inbox:
			p.process(&d)
		case <-markDue:
			markDue = nil
		case <-stop:
			stop, p.stopping = nil, true
		}
		if owed := p.flush(); owed && markDue == nil {
			markDue = time.After(thinnedEvery / 4)
		}
		p.publish(&d)
		p.grantCredits()
	}
	for _, producer := range p.producers {
		if p.err == nil {
			p.fail(producer.writer.Sync(p.ctx))
		}
	}
	return p.err
}

func (p *piece) process(d *delivery) {
	f := d.feed
	if d.last {
		if p.running--; f.source != nil {
			p.runningSources--
		}
		p.fail(d.err)
		return
	}
	p.born = d.born
	for i := 0; i < len(d.items) && p.err == nil; i++ {
		p.stats.In++
		if item := &d.items[i]; !item.Failed {
			f.out.receive(&item.Record)
		} else if f.source.admitFailure(&item.Record) {
			f.source.outlets[len(f.source.outlets)-1].receive(&item.Record)
		}
	}
	switch {
	case p.err != nil:
	case f.source != nil:
		f.source.advance(d.mark)
	default:
		f.out.advance(d.mark)
	}
	p.withheld = append(p.withheld, f)
}

// flush sends off what the vertices have written, and reports whether a mark is held back.
func (p *piece) flush() (owed bool) {
	now := time.Now()
	for _, producer := range p.producers {
		if p.err == nil {
			p.fail(producer.flush(now, p.stopping))
		}
		owed = owed || producer.owed
	}
	for _, s := range p.sinks {
		p.fail(s.explain(s.Flush()))
	}
	return owed
}

func (p *piece) grantCredits() {
	p.withheld = slices.DeleteFunc(p.withheld, func(f *feed) bool {
		if f.queue != nil && f.queue.crowded() && !p.stopping {
			return false
		}
		f.credits <- struct{}{}
		return true
	})
}

func (p *piece) publish(d *delivery) {
	s := &p.status
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().UnixNano()
	for _, b := range p.leaving {
		s.latency.add(now-b.born, b.count)
	}
	p.leaving = p.leaving[:0]
	s.stats, s.settled, s.waiter = p.stats, p.runningSources == 0 && (p.stopping || p.running == 0), ""
	for _, m := range p.merges {
		if input, waits := m.waitingFor(); waits {
			s.waiter, s.awaited = m.target.Name, input
			break
		}
	}
	for _, producer := range p.producers {
		s.written[producer.topic.Name] = producer.writer.Progress()
	}
	if d.feed != nil && d.feed.source == nil && !d.last {
		s.read[d.feed.topic], s.offsets[d.feed.topic] = d.progress, d.offset
	}
}

// close releases what open took. The feeds must have finished.
func (p *piece) close() error {
	var err error
	for _, s := range p.sinks {
		err = cmp.Or(err, s.explain(s.Close()))
	}
	for _, m := range p.merges {
		m.close()
	}
	for _, j := range p.unread {
		if j.file != nil {
			err = cmp.Or(err, j.file.Close())
		}
	}
	for _, input := range p.closers {
		_ = input.Close() // it was only read
	}
	return err
}
