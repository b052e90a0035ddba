package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/microflow/microflow/microflow"
	"github.com/microflow/microflow/refactor"
)

const migrationRate = 10_000

const migrationFlow = `name: %[1]s
vertices:
  clock: {simulate: {sensors: 1, start: 1970-01-01T00:00:00Z, rate: %[2]d}}
  rows: {from: clock, number: {keys: %[3]d}}
  counts: {from: rows, key: key, count: }
  out: {from: counts, %[4]s}
`

// A scenario moves the micro-workflow "moved" while "rest" stays.
type scenario struct {
	name, sink  string
	moved, rest []string
	// topic is the one to observe, with NAME for the flow's name.
	topic string
}

var scenarios = []scenario{
	{"pure", "write_file: {path: /dev/null}", []string{"counts"}, []string{"clock", "rows", "out"}, "NAME.counts"},
	{"with write_kafka", "write_kafka: {topic: NAME-out}", []string{"counts", "out"}, []string{"clock", "rows"}, "NAME-out"},
}

func migration(b bench) (err error) {
	fmt.Printf("migration: %d records/s, restore at %d MB/s, medians of %d (least–most), %d cores\n", migrationRate, restoreRate>>20, b.runs, runtime.NumCPU())
	const row = "%-9s %-17s %-11s %-10s %-25s %-24s %-10s %s\n"
	fmt.Printf(row, "STATE", "MOVED", "RESTORED", "TAKES", "LONGEST GAP, UNDISTURBED", "LONGEST GAP, MIGRATING", "MORE", "AT THE HAND-OVER")
	for size := range strings.SplitSeq(b.sizes, ",") {
		megabytes, err := strconv.ParseInt(size, 10, 64)
		if err != nil || megabytes < 1 {
			return fmt.Errorf("-state takes whole megabytes, not %q", size)
		}
		m := &migrator{bench: b, name: "migration-" + strings.ToLower(rand.Text()[:6]), keys: megabytes * keysPerMB}
		if m.dir, err = os.MkdirTemp(b.dir, ""); err != nil {
			return err
		} else if err := m.fill(); err != nil {
			return err
		}
		for _, s := range scenarios {
			r, err := m.run(s)
			if err != nil {
				return err
			}
			fmt.Printf(row, size+" MB", s.name, fmt.Sprintf("%.0f MB", median(r.restored)), fmt.Sprintf("%.1f s", median(r.seconds)),
				milliseconds(r.calm), milliseconds(r.moving), fmt.Sprintf("%+.1f ms", median(r.moving)-median(r.calm)), milliseconds(r.handover))
		}
		if err := m.withState(func(s *microflow.State) error { return s.Remove(context.Background()) }); err != nil {
			return err
		}
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func milliseconds(values []float64) string {
	return fmt.Sprintf("%.1f ms (%.0f–%.0f)", median(values), slices.Min(values), slices.Max(values))
}

type migrator struct {
	bench
	name string
	keys int64
	flow *microflow.Flow
}

func (m *migrator) plan(s scenario, rate int) (plan *microflow.Plan, err error) {
	path := filepath.Join(m.dir, "migration.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, migrationFlow, m.name, rate, m.keys, strings.ReplaceAll(s.sink, "NAME", m.name)), 0o666); err != nil {
		return nil, err
	}
	if m.flow, err = microflow.Load(path, migrationOperators...); err != nil {
		return nil, err
	}
	return m.flow.Cut(microflow.Subflow{Name: "moved", Vertices: s.moved}, microflow.Subflow{Name: "rest", Vertices: s.rest})
}

// fill gives every key its state.
func (m *migrator) fill() error {
	plan, err := m.plan(scenarios[0], 5*migrationRate)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	_, err = plan.Run(ctx, microflow.Options{Brokers: []string{m.brokers}, BacklogLimit: 8 << 20, Progress: func(stats []microflow.Stats) {
		if stats[0].In >= m.keys {
			stop()
		}
	}})
	debug.FreeOSMemory()
	return err
}

func (m *migrator) withState(use func(*microflow.State) error) error {
	state, err := m.flow.OpenState(context.Background(), microflow.Options{Brokers: []string{m.brokers}})
	if err != nil {
		return err
	}
	return errors.Join(use(state), state.Close())
}

// gaps has a value for each run. Gaps are in milliseconds.
type gaps struct{ calm, moving, handover, seconds, restored []float64 }

func (m *migrator) run(s scenario) (r gaps, err error) {
	plan, err := m.plan(s, migrationRate)
	if err == nil {
		err = refactor.Write(plan, m.dir)
	}
	if err != nil {
		return r, err
	}
	rest, err := m.start("rest", "")
	if err != nil {
		return r, err
	}
	moved, err := m.start("moved", "")
	if err != nil {
		return r, errors.Join(err, rest.stop())
	}
	defer func() { err = errors.Join(err, rest.stop(), moved.stop()) }()
	o, err := observe(m.brokers, strings.ReplaceAll(s.topic, "NAME", m.name), m.keys, s.topic == "NAME.counts")
	if err != nil {
		return r, err
	}
	defer o.close()
	if err := m.settle(o); err != nil {
		return r, err
	}
	for range m.runs {
		if err := m.withState(func(state *microflow.State) error {
			checkpoints, err := state.Checkpoints()
			if err == nil {
				r.restored = append(r.restored, float64(checkpoints[1].Bytes)/1e6) // the latest of "moved"
			}
			return err
		}); err != nil {
			return r, err
		}
		began := time.Now()
		moving, err := o.during(func() error {
			old := moved
			newcomer, err := m.start("moved", "take-over")
			if err == nil {
				moved, err = newcomer, moved.wait()
			}
			r.seconds = append(r.seconds, time.Since(began).Seconds())
			time.Sleep(2 * time.Second) // for the newcomer's first checkpoint
			r.handover = append(r.handover, o.around(old.relieved))
			return err
		})
		length := time.Since(began)
		calm, later := o.during(func() error {
			time.Sleep(length)
			return nil
		})
		if err = cmp.Or(err, later); err != nil {
			return r, err
		}
		r.moving, r.calm = append(r.moving, moving), append(r.calm, calm)
	}
	return r, nil
}

// during returns the longest gap, in milliseconds, while something is done. The flow must keep its rate meanwhile.
func (o *observer) during(work func() error) (float64, error) {
	_, before, _ := o.take()
	began := time.Now()
	err := work()
	longest, after, wrong := o.take()
	if rate := float64(after-before) / time.Since(began).Seconds(); err == nil && wrong == nil && math.Abs(rate/migrationRate-1) > 0.1 {
		err = fmt.Errorf("the flow ran at %.0f records/s; the machine is too busy to measure", rate)
	}
	return longest.Seconds() * 1000, cmp.Or(err, wrong)
}

// settle returns once the flow has run at its rate for some seconds, and has been checkpointed as it is cut now.
func (m *migrator) settle(o *observer) (err error) {
	const steady, patience = 5, 300
	for good, tries := 0, 0; good < steady; tries++ {
		_, err = o.during(func() error {
			time.Sleep(time.Second)
			return m.withState(func(state *microflow.State) error {
				if checkpoints, err := state.Checkpoints(); err != nil || len(checkpoints) < 4 {
					return cmp.Or(err, errors.New("the flow has no checkpoints"))
				}
				return nil
			})
		})
		if good++; err != nil && tries > patience {
			return err
		} else if err != nil {
			good = 0
		}
	}
	return nil
}
