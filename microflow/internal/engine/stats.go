package engine

import (
	"fmt"
	"math"
	"math/bits"
	"sync"
	"time"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/stream"
)

// Stats is what one micro-workflow has done.
type Stats struct {
	Name string
	// In counts the records from its sources and topics, and Out those to its sinks and topics.
	In, Out int64
	// Late and Failed count the records that its vertices could not use.
	Late, Failed int64
	// Latency is the time from a source reading a record, here or upstream, to its result leaving.
	Latency Latency
	// Waiting says which input a merge is waiting for, if any.
	Waiting string
}

// Latency sums up a distribution. The quantiles are at most 1/16 too high.
type Latency struct{ Median, P99, Max time.Duration }

// histogram has 16 buckets for each power of two.
type histogram struct {
	buckets [64 * steps]int64
	count   int64
	max     int64
}

const (
	stepBits = 4
	steps    = 1 << stepBits
)

func (h *histogram) add(nanos, count int64) {
	nanos = max(nanos, 0) // another machine's clock may be ahead
	shift := max(0, bits.Len64(uint64(nanos))-stepBits-1)
	h.buckets[shift*steps+int(nanos>>shift)] += count
	h.count, h.max = h.count+count, max(h.max, nanos)
}

func (h *histogram) quantile(q float64) time.Duration {
	rank := int64(math.Ceil(q * float64(h.count)))
	for i, count := range &h.buckets {
		if rank -= count; rank <= 0 {
			shift := max(0, i/steps-1)
			return time.Duration(min(int64(i-shift*steps+1)<<shift-1, h.max))
		}
	}
	return 0
}

// status is what a piece shows to other goroutines. It is updated after each
// delivery, all at once.
type status struct {
	mu      sync.Mutex
	stats   Stats
	latency histogram
	// waiter is a merge that holds records, and awaited the input that it waits for.
	waiter  string
	awaited flow.Ref
	// settled says that no source is running and no mark is held back.
	settled bool
	written map[string]stream.Progress
	read    map[string]stream.Progress
	offsets map[string]int64
}

func (s *status) snapshot() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Latency = Latency{s.latency.quantile(0.5), s.latency.quantile(0.99), time.Duration(s.latency.max)}
	if s.waiter != "" {
		stats.Waiting = fmt.Sprintf("%s waits for %s", s.waiter, s.awaited)
	}
	return stats
}
