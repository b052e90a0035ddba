package microflow

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/microflow/microflow/microflow/internal/control"
	"github.com/microflow/microflow/microflow/internal/engine"
	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/log/embedded"
	"github.com/microflow/microflow/microflow/internal/log/kafka"
)

// Options says where a run keeps its topics and checkpoints. With neither DataDir
// nor Brokers nothing is kept. With either, a later run resumes from the last checkpoints.
type Options struct {
	// DataDir holds the embedded log, unless there are Brokers, and the rejected records.
	DataDir string
	// Brokers are Kafka's, as HOST:PORT.
	Brokers []string
	// TLS and SASL apply to the brokers.
	TLS  *tls.Config
	SASL SASL
	// Ephemeral lets a source acknowledge messages although nothing is kept.
	Ephemeral bool
	// Fresh starts the flow over. DiscardState lets a change of the flow lose state that it cannot keep.
	Fresh, DiscardState bool
	// TakeOver relieves a copy that is running on the same Brokers, once this one has caught up.
	// Standby waits beside it, up to date, until it dies or stops.
	TakeOver, Standby bool
	// Stay makes the run last until its context ends. Once finished or relieved, it takes the work
	// up again only if no other copy has it, and it never changes the flow back to its own version.
	Stay bool
	// Replicated is for one micro-workflow of a flow that runs across sites: the site's replicator begins each generation.
	Replicated bool
	// Shards, if set, has the numbers, from 0, of the only shards to run of the vertices
	// with parallel. All other vertices go with shard 0.
	Shards []int

	// StateMemory is about how many bytes of state stay in memory; the default is 256 MiB.
	// BacklogLimit is how many may wait in a topic or a merge before sources wait; the default is 1 GiB.
	// RestoreRate is the most that a restore reads in a second; the default is no limit.
	StateMemory, BacklogLimit, RestoreRate int64
	// CheckpointEvery is the time between checkpoints; the default is a second.
	CheckpointEvery time.Duration

	// Stdin and Stdout stand for the path "-". They default to the process's.
	Stdin  io.Reader
	Stdout io.Writer
	// Monitor, if set, shows the run to other goroutines.
	Monitor *Monitor
	// Progress, if set, is called a few times a second.
	Progress func([]Stats)
	// Notify, if set, is given what an operator should know at once, such as
	// that a broker is down. It may be called from several goroutines.
	Notify func(message string)
}

// SASL is a login to Kafka. The zero SASL is none.
type SASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512.
	Mechanism, User, Password string
}

// Report is what a run did. Its fields are Microflows ([]Stats), Rejections, Stragglers,
// Stopped, which says that the context ended before the input did, and
// Relieved, which says that another copy or the next generation has taken over.
type Report = engine.Report

// Stats is what one micro-workflow has done. Its fields are Name; the counts
// In, Out, Late and Failed; Latency, with Median, P99 and Max; and Waiting,
// which names the input that a merge waits for.
type Stats = engine.Stats

// Rejection reports an output such as errors or late that had records and no reader.
// Its fields are Output, Count, First (the first cause), and the Path of the
// file that has the first Kept of them.
type Rejection = engine.Rejection

// Straggler counts the records of one device that were late at a vertex. Its fields are
// Vertex, Device, Count, Behind (the watermark, on average), SlowClock, which says that it was so steadily,
// and FastClock, which names the one other device that is more likely to blame.
type Straggler = engine.Straggler

// Run runs all of the plan's micro-workflows in this process, until their input
// ends. If ctx ends first, the sources stop and what they have read is passed
// through, but open windows give no result. The report is nil if the run could not start.
func (p *Plan) Run(ctx context.Context, options Options) (report *Report, err error) {
	for _, piece := range p.pieces {
		if err := flow.CheckSpecified(piece.Vertices); err != nil {
			return nil, err
		}
	}
	config, err := options.config(ctx)
	if err == nil && !config.Kept {
		if err = p.checkNothingIsPromised(options.Ephemeral); err == nil {
			config.Log, err = p.openScratchLog()
		}
	}
	if err == nil {
		report, err = engine.Run(ctx, p.pieces, config)
		if config.Log != nil {
			err = cmp.Or(err, config.Log.Close())
		}
	}
	if report == nil && errors.Is(err, context.Canceled) {
		return &Report{Stopped: true}, nil
	}
	return report, err
}

// config opens the log, if one is kept.
func (o Options) config(ctx context.Context) (config engine.Config, err error) {
	if o.Stdin == nil {
		o.Stdin = os.Stdin
	}
	if o.Stdout == nil {
		o.Stdout = os.Stdout
	}
	config = engine.Config{
		Kept: o.DataDir != "" || len(o.Brokers) > 0, Shared: len(o.Brokers) > 0, DataDir: o.DataDir,
		Fresh: o.Fresh, DiscardState: o.DiscardState, Shards: o.Shards, Stay: o.Stay, Replicated: o.Replicated,
		StateMemory: o.StateMemory, BacklogLimit: o.BacklogLimit, RestoreRate: o.RestoreRate, CheckpointEvery: o.CheckpointEvery,
		Stdin: o.Stdin, Stdout: &lockedWriter{out: o.Stdout},
		Monitor: o.Monitor, Progress: o.Progress, Notify: o.Notify,
		Kafka: kafka.Config{Brokers: o.Brokers, TLS: o.TLS, Notify: o.Notify, Mechanism: o.SASL.Mechanism, User: o.SASL.User, Password: o.SASL.Password},
	}
	switch {
	case (o.TakeOver || o.Standby || o.Replicated || o.Shards != nil) && !config.Shared:
		return config, ErrNeedsBrokers
	case o.Standby && o.TakeOver || o.Fresh && (o.Standby || o.TakeOver):
		return config, errors.New("set only one of Fresh, TakeOver and Standby")
	case o.Fresh && o.Replicated:
		return config, errors.New("a Replicated flow is started over by the hub's replicator, and not with Fresh")
	case o.Ephemeral && config.Kept:
		return config, errors.New("set Ephemeral only with neither DataDir nor Brokers")
	case min(o.StateMemory, o.BacklogLimit, o.RestoreRate, int64(o.CheckpointEvery)) < 0:
		return config, errors.New("sizes and times must not be negative")
	case o.TakeOver:
		config.Mode = control.TakeOver
	case o.Standby:
		config.Mode = control.Standby
	}
	if o.DataDir != "" {
		if err := os.MkdirAll(o.DataDir, 0o777); err != nil {
			return config, fmt.Errorf("%w; choose a data directory that can be written", err)
		}
	}
	if config.Shared {
		config.Log, err = kafka.Open(ctx, config.Kafka)
	} else if config.Kept {
		config.Log, err = embedded.Open(filepath.Join(o.DataDir, "log"))
	}
	return config, err
}

func (p *Plan) checkNothingIsPromised(ephemeral bool) error {
	for _, v := range p.pieces[0].Flow.Vertices {
		if v.Acknowledges && !ephemeral {
			return fmt.Errorf("%q %w", v.Name, ErrNeedsStorage)
		}
	}
	return nil
}

// openScratchLog returns nil for a run that needs no log.
func (p *Plan) openScratchLog() (log.Log, error) {
	switch first := p.pieces[0]; {
	case first.Flow.Generated != nil && len(first.Reads)+len(first.Writes) > 0:
		return nil, ErrNeedsLog
	case len(p.Topics) > 0 || slices.ContainsFunc(first.Flow.Vertices, func(v *flow.Vertex) bool { return v.Shards > 1 }):
		return embedded.OpenScratch()
	}
	return nil, nil
}

// ErrNeedsBrokers says that TakeOver, Standby, Replicated or Shards was set with no Brokers.
var ErrNeedsBrokers = errors.New("copies and shards in several processes meet on Kafka, since an embedded log serves only one")

// ErrNeedsStorage says that a source which acknowledges messages was run with no DataDir or Brokers, and without Ephemeral.
var ErrNeedsStorage = errors.New("tells its senders that their messages are safe, and this run would keep nothing")

// ErrNeedsLog says that one micro-workflow's file was run with nowhere to meet the others.
var ErrNeedsLog = errors.New("this micro-workflow shares topics with others, and so needs brokers or a data directory")

// lockedWriter keeps the lines of several sinks whole.
type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(p)
}
