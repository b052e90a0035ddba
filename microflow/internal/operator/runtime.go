package operator

import (
	"io"

	"github.com/microflow/microflow/microflow/internal/record"
)

// Processor computes a vertex. It must be pure: what it emits depends only on
// its settings and the records that it was given. One goroutine calls it.
type Processor interface {
	// Process handles a borrowed record. An error sends the record to the
	// errors output, and should leave the state as it was.
	Process(c Context, r *record.Record) error
}

// Timers is a Processor that also acts when event time passes.
type Timers interface {
	// Fire handles a timer of the key c.Key().
	Fire(c Context, at int64)
}

// Context is the engine as a processor sees it.
type Context interface {
	// Key is the current key, as record.AppendKey writes it. It is borrowed.
	Key() []byte
	// Emit passes on r's fields and event time. The engine gives it its position.
	Emit(output int, r *record.Record)
	// Fail sends a result that could not be completed to the errors output.
	Fail(r *record.Record, cause error)
	// Warn tells the user of something that is probably a mistake. It changes no result.
	Warn(message string)
	// SetTimer asks for one call of Fire for the current key at an event time.
	SetTimer(at int64)
	// Passed reports whether a timer of the current key at that time is already due.
	Passed(at int64) bool
}

// Source reads records. Their positions must rise strictly, and be the same on
// every reading; the engine fills in the vertex.
type Source interface {
	// Read adds to the batch what is at hand, and waits only while it is empty.
	// It returns io.EOF, perhaps with the last records, at the end.
	Read(b *record.Batch) error
	// Live says that what the source has taken in cannot be had again. So on a
	// stop it is still read, until it returns the error of the context that opened it.
	Live() bool
	io.Closer
}

// Sink writes records.
type Sink interface {
	// Write buffers a borrowed record. An error sends it to the errors output.
	Write(r *record.Record) error
	// Flush writes out the buffer. An error stops the flow.
	Flush() error
	// End is called, after Flush, once the input is complete.
	End() error
	// Close flushes, and makes what was written durable.
	io.Closer
}

// Environment is what the process offers to sources and sinks.
type Environment struct {
	// Stdin stops waiting when the run is told to stop.
	Stdin io.Reader
	// Stdout takes whole lines, and is safe for concurrent use.
	Stdout io.Writer
	// Resuming says that a sink may find its own output from an earlier run.
	Resuming bool
}
