// Package faults runs two sites under load through a seeded schedule of faults, and checks every output; see docs/faults.md.
package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/microflow/microflow/benchmarks/internal/report"
	"github.com/microflow/microflow/benchmarks/internal/rig"
)

// Options say what to run. They must be completed.
type Options struct {
	Seed uint64
	// The run ends after Count faults or For so long, whichever is set and comes first. It leaves out the first Skip.
	Count, Skip int
	For         time.Duration
	// Rate is the readings in a second.
	Rate     int
	Kinds    []string
	Soak     bool
	Sabotage string
}

// Complete checks the options, and fills in the kinds and the count.
func (o *Options) Complete() error {
	broken, known := sabotages[o.Sabotage]
	switch {
	case o.Count < 0 || o.Skip < 0 || o.For < 0 || o.Rate < 1:
		return errors.New("-rate must be 1 or more, and -count, -skip and -for cannot be negative")
	case o.Sabotage != "" && !known:
		return fmt.Errorf("there is no sabotage %q; choose from %s", o.Sabotage, strings.Join(Sabotages(), ", "))
	case o.Kinds == nil && known:
		o.Kinds, o.Count = broken.shownBy, cmp.Or(o.Count, 40)
	case o.Kinds == nil:
		o.Kinds = slices.DeleteFunc(Kinds(), func(name string) bool { return o.Soak && kinds[name].restarts })
	}
	for _, name := range o.Kinds {
		if k, known := kinds[name]; !known {
			return fmt.Errorf("there is no kind of fault %q; choose from %s", name, strings.Join(Kinds(), ", "))
		} else if o.Soak && k.restarts {
			return fmt.Errorf("%s restarts a process, which would hide a leak from -soak", name)
		}
	}
	if o.Count == 0 && o.For == 0 {
		o.Count = 2 * len(o.Kinds)
	}
	return nil
}

// PrintSchedule runs nothing.
func (o Options) PrintSchedule() error {
	if o.Count == 0 {
		return errors.New("-schedule needs -count, since what fits into a time depends on the machine")
	}
	for f := range o.schedule() {
		fmt.Println(f)
	}
	return nil
}

// Experiment returns the run.
func Experiment(o Options) rig.Experiment {
	return rig.Experiment{Name: "faults", Run: o.run, Roles: map[string]func([]string) error{taskName: weigh}}
}

// tally is what the faults of one kind have come to.
type tally struct {
	struck, amidMove int
	recovery         report.Series
}

func (o Options) run(b *rig.Bench) {
	b.Say("Seed %d, %d readings a second, `-kinds %s`.", o.Seed, o.Rate, strings.Join(o.Kinds, ","))
	s := newSites(b, o)
	s.awaitCalm()
	began, tallies, gauges := time.Now(), map[string]*tally{}, soak{}
	for _, name := range o.Kinds {
		tallies[name] = &tally{}
	}
	fmt.Println()
	for f := range o.schedule() {
		if o.For > 0 && time.Since(began) > o.For {
			break
		}
		fmt.Println(f)
		s.suffer(f, tallies[f.kind])
		if o.Soak {
			s.goHome()
			gauges.add(s.sample())
		}
	}
	took := time.Since(began)
	s.finish()

	total := 0
	b.Table("Fault", "Struck", "With a move under way", "Seconds from its end until all is calm")
	for _, name := range o.Kinds {
		if t := tallies[name]; t.struck > 0 {
			total += t.struck
			b.Row(name, t.struck, t.amidMove, t.recovery)
		}
	}
	b.Say("Faults: %d, in %v. All outputs for %d readings are those of the uncut flow. Fallbacks from a damaged checkpoint: %d.",
		total, took.Round(time.Second), s.load.taken.Load(), s.count("falling back to the one before"))
	if o.Soak {
		b.Check(gauges.judge(b.Report))
	}
}

// suffer returns once the fault has come and gone, and the flow is well again.
func (s *sites) suffer(f fault, t *tally) {
	if prepare := kinds[f.kind].prepare; prepare != nil {
		prepare(s)
	}
	from, to := s.route(f)
	s.origin, s.victim = from, from
	if f.amidMove {
		if s.move(f.piece, to); f.atDestination {
			s.victim = to
		}
		s.b.Pause(f.after)
		moving := s.piece(f.piece).MovingTo != ""
		if s.note("%s goes from %s to %s; under way: %t", f.piece, from, to, moving); moving {
			t.amidMove++
		}
	}
	kinds[f.kind].strike(s, f)
	ended := time.Now()
	s.awaitCalm()
	t.struck++
	t.recovery.Add(time.Since(ended).Seconds())
	s.note("calm after %.1f s", time.Since(ended).Seconds())
}
