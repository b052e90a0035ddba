package engine

import (
	"context"
	"math"
	"sort"
	"time"

	"github.com/microflow/microflow/microflow/internal/record"
)

// pacer holds a source to its rate.
type pacer struct {
	rate float64
	// held is how far the piece's topics already reach. What comes before it is replayed at once.
	held record.Mark

	start time.Time
	taken float64
}

// take waits until a record is due, and returns how many of the items are.
// It returns 0 if the context ends first.
func (p *pacer) take(ctx context.Context, items []record.Item) int {
	available := len(items)
	if p.rate == 0 || available == 0 {
		return available
	}
	if replayed := sort.Search(available, func(i int) bool { return !p.held.Excludes(&items[i].Root) }); replayed > 0 {
		return replayed
	}
	// A source that was held up does not make up for more than this.
	const maxDebt = 1.0 // seconds
	wait := p.taken/p.rate - time.Since(p.start).Seconds()
	if p.start.IsZero() || wait < -maxDebt {
		p.start, p.taken = time.Now(), 0
	} else if wait > 0 {
		const longest = 1e9 // seconds that a Duration holds
		select {
		case <-time.After(time.Duration(min(wait, longest) * float64(time.Second))):
		case <-ctx.Done():
			return 0
		}
	}
	due := math.Floor(time.Since(p.start).Seconds()*p.rate) + 1 - p.taken
	n := int(min(max(due, 1), float64(available)))
	p.taken += float64(n)
	return n
}
