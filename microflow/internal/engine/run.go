// Package engine runs micro-workflows.
//
// Every record has a position that does not depend on the cut, the batches or
// the timing. Each vertex takes its input, and fires its timers, in the order
// of positions, so its output is the same wherever and whenever it runs.
package engine

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/log"
)

// Config is how and where to run.
type Config struct {
	// Log may be nil if there are no topics.
	Log log.Log
	// Kept says that the log outlives the run, and Shared that other processes use it.
	Kept, Shared bool
	// Fresh empties the topics that the run writes.
	Fresh bool
	// DataDir, if set, takes the rejected records and what merges spill.
	DataDir string

	Stdin io.Reader
	// Stdout must be safe for concurrent use.
	Stdout io.Writer
	// The callbacks may be nil, and may be called from several goroutines.
	Progress func([]Stats)
	Notify   func(string)

	// BatchSize is the most records in a batch, and MergeMemory the bytes that
	// a merge holds before it spills. Zero means the default.
	BatchSize, MergeMemory int
}

// Report is what a run did.
type Report struct {
	Microflows []Stats
	Rejections []Rejection
	// Stopped says that the run was told to stop before its input ended.
	Stopped bool
}

type run struct {
	config *Config
	pieces []*piece
	// ctx ends when the run fails, or gives up on stopping in good order.
	ctx   context.Context
	abort context.CancelCauseFunc
}

// Run runs micro-workflows until their input ends or ctx does. In that case the
// sources stop, and what they have read is first passed through.
// The report is nil if the run could not start.
func Run(ctx context.Context, microflows []*flow.Microflow, config Config) (*Report, error) {
	config.BatchSize, config.MergeMemory = cmp.Or(config.BatchSize, 512), cmp.Or(config.MergeMemory, 8<<20)
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	r := &run{config: &config}
	r.ctx, r.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	defer r.abort(nil)
	sources, stopSources := context.WithCancel(ctx)
	defer stopSources()
	context.AfterFunc(r.ctx, stopSources)
	for _, m := range microflows {
		r.pieces = append(r.pieces, newPiece(r.ctx, m, r.config))
	}

	var report *Report
	err := r.open(sources)
	if err == nil {
		err = r.work(sources)
		report = r.report()
		report.Stopped = ctx.Err() != nil
	}
	for _, p := range r.pieces {
		err = cmp.Or(err, p.close())
	}
	return report, err
}

func (r *run) work(sources context.Context) error {
	topics, stopTopics := context.WithCancel(r.ctx)
	defer stopTopics()
	var workers sync.WaitGroup
	for _, p := range r.pieces {
		for _, f := range p.sources {
			workers.Go(func() { f.finish(sources, f.read(sources)) })
		}
		for _, f := range p.topics {
			workers.Go(func() { f.finish(topics, f.read(topics)) })
		}
		workers.Go(func() {
			if err := p.run(sources.Done()); err != nil {
				r.abort(err)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		workers.Wait()
		close(done)
	}()
	r.supervise(done, sources.Done(), stopTopics)
	return context.Cause(r.ctx)
}

func (r *run) report() *Report {
	report := &Report{Microflows: r.stats()}
	for _, p := range r.pieces {
		for _, file := range p.unread {
			if file.Count > 0 {
				report.Rejections = append(report.Rejections, file.Rejection)
			}
		}
	}
	return report
}

func (r *run) stats() []Stats {
	stats := make([]Stats, len(r.pieces))
	for i, p := range r.pieces {
		stats[i] = p.status.snapshot()
	}
	return stats
}
