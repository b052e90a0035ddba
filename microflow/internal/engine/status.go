package engine

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/microflow/microflow/microflow/internal/control"
	"github.com/microflow/microflow/microflow/internal/stream"
)

// counts is the part of Stats that a piece keeps as it goes.
type counts struct{ In, Out, Late, Failed int64 }

// status is what a piece shows to other goroutines. It is updated after each
// delivery, all at once, and outlasts a piece that is restored again.
type status struct {
	mu      sync.Mutex
	stats   counts
	latency histogram
	// waiter is a merge that holds records, and awaited the input that it waits for.
	waiter, awaited string
	// settled says that no source is running and no mark is held back.
	settled       bool
	written, read map[string]stream.Progress
	queue         *control.Backlog
	// refused counts the records that sinks gave out, and their destinations did not take.
	refused atomic.Int64
}

// reset shows a piece that has read nothing. What an earlier one wrote is still to be read.
func (s *status) reset(reads []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil {
		s.written = map[string]stream.Progress{}
	}
	s.settled, s.waiter, s.queue, s.read = false, "", nil, map[string]stream.Progress{}
	for _, topic := range reads {
		s.read[topic] = stream.Start()
	}
}

// retire shows a unit that holds up nothing here any more.
func (s *status) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled, s.read = true, nil
}

func (s *status) counts() counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

func (p *piece) publish() {
	s := p.status
	s.mu.Lock()
	defer s.mu.Unlock()
	if !p.leading {
		p.leaving = p.leaving[:0]
		return
	}
	now := time.Now().UnixNano()
	for _, b := range p.leaving {
		s.latency.add(now-b.born, b.count)
	}
	p.leaving = p.leaving[:0]
	s.stats, s.settled, s.waiter = p.stats, p.announced && p.runningSources == 0 && (p.stopping || p.running == 0), ""
	for _, m := range p.merges {
		if input, waits := m.waitingFor(); waits {
			s.waiter, s.awaited, s.queue = m.vertex.Name, input, p.longestQueue()
			break
		}
	}
	if s.waiter == "" {
		s.queue = nil
	}
	for _, out := range p.producers {
		s.written[out.topic] = out.writer.Progress()
	}
	for _, f := range p.topics {
		s.read[f.topic] = f.at
	}
}

// stats sums up each micro-workflow with its shards, whose keepers are next to each other.
func (c *crew) stats() []Stats {
	var all []Stats
	for i, k := range c.keepers {
		if i == 0 || k.Microflow != c.keepers[i-1].Microflow {
			all = append(all, Stats{Name: k.Name})
		}
		sum, s := &all[len(all)-1], &k.status
		s.mu.Lock()
		sum.In, sum.Out, sum.Late, sum.Failed = sum.In+s.stats.In, sum.Out+s.stats.Out, sum.Late+s.stats.Late, sum.Failed+s.stats.Failed
		refused := s.refused.Load()
		if sum.Out, sum.Failed = sum.Out-refused, sum.Failed+refused; k.shard == nil {
			sum.Latency = Latency{s.latency.quantile(0.5), s.latency.quantile(0.99), time.Duration(s.latency.max)}
		}
		if s.waiter != "" {
			sum.Waiting = fmt.Sprintf("%s waits for %s", s.waiter, s.awaited)
		}
		s.mu.Unlock()
	}
	if backlog := c.overfull.Load(); backlog != nil && all != nil {
		all[0].Waiting = cmp.Or(all[0].Waiting, "sources wait for "+backlog.Place)
	}
	return all
}
