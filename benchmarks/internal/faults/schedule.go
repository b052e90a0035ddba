package faults

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// fault is one step of a schedule. It names nodes only by their part in it, since where work is depends on the timing of earlier faults.
type fault struct {
	number int
	kind   string
	// piece is the micro-workflow whose node is struck, or that moves.
	piece  string
	length time.Duration
	// dice settle what else a kind has to choose.
	dice int

	// With amidMove it strikes some time after the piece was told to move.
	amidMove, atDestination, acrossSites bool
	after                                time.Duration
}

func (f fault) String() string {
	text := fmt.Sprintf("%4d %s, %v, dice %d, %s", f.number, f.kind, f.length, f.dice, f.piece)
	if f.amidMove {
		text += fmt.Sprintf(", %v into its move (across sites: %t; at the destination: %t)", f.after, f.acrossSites, f.atDestination)
	}
	return text
}

// schedule deals from a deck that has each kind once by itself and once in a move, so a short run misses none.
func (o Options) schedule() iter.Seq[fault] {
	return func(yield func(fault) bool) {
		random := rand.New(rand.NewPCG(o.Seed, 0))
		var deck []int
		for number := 1; o.Count == 0 || number <= o.Skip+o.Count; number++ {
			if len(deck) == 0 {
				deck = random.Perm(2 * len(o.Kinds))
			}
			f := draw(random, o.Kinds[deck[0]/2], deck[0]%2 == 1)
			if f.number, deck = number, deck[1:]; number > o.Skip && !yield(f) {
				return
			}
		}
	}
}

func draw(random *rand.Rand, name string, amidMove bool) fault {
	k, choices := kinds[name], slices.Concat(roaming, inCloud, atEdge)
	switch {
	case amidMove && k.needsEdge:
		choices = roaming
	case amidMove:
		choices = slices.Concat(roaming, inCloud)
	}
	f := fault{kind: name, piece: choices[random.IntN(len(choices))], dice: random.IntN(1000), amidMove: amidMove}
	f.length = time.Duration(random.Float64() * float64(k.longest)).Round(time.Millisecond)
	if amidMove {
		f.atDestination = random.IntN(2) == 0
		f.acrossSites = slices.Contains(roaming, f.piece) && (k.needsEdge || random.IntN(2) == 0)
		// A move's steps take from a millisecond to a second, so each order of magnitude gets its share.
		f.after = time.Duration(math.Pow(1000, random.Float64())) * time.Millisecond
	}
	return f
}
