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
	"sync"

	"github.com/microflow/microflow/microflow/internal/engine"
	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/log/embedded"
	"github.com/microflow/microflow/microflow/internal/log/kafka"
)

// Options says where a run keeps its topics. With neither DataDir nor Brokers
// they are temporary. With either, a later run resumes: it reads its sources
// again, and checks instead of writing what the topics already hold.
type Options struct {
	// DataDir holds the embedded log, unless there are Brokers, and the rejected records.
	DataDir string
	// Brokers are Kafka's, as HOST:PORT.
	Brokers []string
	// TLS and SASL apply to the brokers.
	TLS  *tls.Config
	SASL SASL
	// Fresh first empties the topics that the run writes.
	Fresh bool

	// Stdin and Stdout stand for the path "-". They default to the process's.
	Stdin  io.Reader
	Stdout io.Writer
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

// Report is what a run did. Its fields are Microflows ([]Stats), Rejections,
// and Stopped, which says that the context ended before the input did.
type Report = engine.Report

// Stats is what one micro-workflow has done. Its fields are Name; the counts
// In, Out, Late and Failed; Latency, with Median, P99 and Max; and Waiting,
// which names the input that a merge waits for.
type Stats = engine.Stats

// Rejection reports an errors or late output that had records and no reader.
// Its fields are Output, Count, First (the first cause), and the Path of the
// file that has the first Kept of them.
type Rejection = engine.Rejection

// Run runs all of the plan's micro-workflows in this process, until their input
// ends. If ctx ends first, the sources stop and what they have read is passed
// through, but open windows give no result. The report is nil if the run could not start.
func (p *Plan) Run(ctx context.Context, options Options) (report *Report, err error) {
	config := engine.Config{
		Kept: options.DataDir != "" || len(options.Brokers) > 0, Shared: len(options.Brokers) > 0, Fresh: options.Fresh, DataDir: options.DataDir,
		Stdin: options.Stdin, Stdout: options.Stdout, Progress: options.Progress, Notify: options.Notify,
	}
	if config.Stdin == nil {
		config.Stdin = os.Stdin
	}
	if config.Stdout == nil {
		config.Stdout = os.Stdout
	}
	config.Stdout = &lockedWriter{out: config.Stdout}

	if config.Log, err = p.openLog(ctx, options); err == nil {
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

// openLog returns nil for a run that needs no log.
func (p *Plan) openLog(ctx context.Context, options Options) (log.Log, error) {
	if options.DataDir != "" {
		if err := os.MkdirAll(options.DataDir, 0o777); err != nil {
			return nil, fmt.Errorf("%w; choose a data directory that can be written", err)
		}
	}
	switch first := p.pieces[0]; {
	case len(options.Brokers) > 0:
		return kafka.Open(ctx, kafka.Config{
			Brokers: options.Brokers, TLS: options.TLS, Notify: options.Notify,
			Mechanism: options.SASL.Mechanism, User: options.SASL.User, Password: options.SASL.Password,
		})
	case options.DataDir != "":
		return embedded.Open(filepath.Join(options.DataDir, "log"))
	case first.Flow.Generated != nil && len(first.Reads)+len(first.Writes) > 0:
		return nil, ErrNeedsLog
	case len(p.Topics) > 0:
		return embedded.OpenScratch()
	}
	return nil, nil
}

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
