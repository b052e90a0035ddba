package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/statestore"
)

// vertex runs one vertex, and gives what it emits its position.
// It is the operator.Context of its processor.
type vertex struct {
	*flow.Vertex
	piece     *piece
	processor operator.Processor
	// sink is the processor, if the vertex is one.
	sink    *sink
	outlets []outlet
	// late is the number of the late output, or -1.
	late int

	keyFields []record.Field
	key       []byte
	state     *statestore.Table
	timers    *statestore.Timers
	clock     clock
	// cause is the position of the record or timer in hand, and born its birth.
	cause record.Position
	born  int64
	// emitted counts the records that it has caused.
	emitted uint64
	out     record.Record
	path    []byte
}

// clock keeps a vertex's time from going back when an edit gives it an input that is further behind. It is stored as JSON.
type clock struct {
	// Reached is the latest time whose timers have all fired, and Floor what that was when the generation began.
	Reached int64 `json:"reached"`
	Floor   int64 `json:"floor"`
}

func newVertex(p *piece, definition *flow.Vertex, first bool) *vertex {
	v := &vertex{Vertex: definition, piece: p, outlets: make([]outlet, len(definition.Outputs)), keyFields: record.Fields(definition.Key)}
	v.late = slices.IndexFunc(v.Outputs, func(o operator.Output) bool { return o.Name == operator.Late })
	if v.NewProcessor == nil || !p.computes(definition) {
		return v
	}
	if v.processor, v.cause.Root = v.NewProcessor(), record.Start().Root; definition.State != nil {
		v.state = p.store.Table(tableName(v.Name, tableState), definition.State)
	}
	if v.Timed {
		v.timers, v.clock = p.store.Timers(tableName(v.Name, tableTimers)), clock{record.NoTime, record.NoTime}
		if p.recall(v.Name, tableClock, "", &v.clock); first {
			v.clock.Floor = v.clock.Reached
		}
	}
	return v
}

func (v *vertex) receive(r *record.Record) {
	if v.Timed {
		v.fireBefore(&r.Root, r.Born)
	}
	v.cause, v.born, v.emitted = r.Position, r.Born, 0
	var err error
	if v.Keyed {
		v.key, err = record.AppendKey(v.key[:0], v.keyFields, r)
	}
	if err == nil {
		err = v.processor.Process(v, r)
	}
	if err != nil {
		v.Fail(r, err)
	}
	if v.Timed {
		v.fireBefore(&r.Root, r.Born)
	}
}

func (v *vertex) advance(mark record.Mark) {
	if v.Timed {
		v.fireBefore(&mark.Root, v.piece.born)
		if !mark.Root.Timer {
			v.clock.Reached = max(v.clock.Reached, mark.Root.At)
		}
	}
	if v.sink != nil && mark.IsEnd() && v.piece.err == nil {
		v.piece.fail(v.sink.explain(cmp.Or(v.sink.Flush(), v.sink.End())))
	}
	for i := range v.outlets {
		v.outlets[i].advance(mark)
	}
}

// fireBefore fires, in order, the timers that come before a root.
func (v *vertex) fireBefore(limit *record.Root, born int64) {
	for at, key, ok := v.timers.Next(); ok && at <= limit.At && v.piece.err == nil; at, key, ok = v.timers.Next() {
		root := v.timerRoot(at, key)
		if root.Compare(limit) >= 0 {
			return
		}
		v.timers.Pop()
		// A timer that was set when already due stays under the current position.
		if root.Compare(&v.cause.Root) > 0 {
			v.cause, v.born, v.emitted = record.Position{Root: root}, born, 0
		}
		v.key = append(v.key[:0], root.Name...)
		v.processor.(operator.Timers).Fire(v, root.At)
	}
}

func (v *vertex) timerRoot(at int64, key string) record.Root {
	return record.Root{At: at, Timer: true, Vertex: uint32(v.Index), Name: key}
}

func (v *vertex) Key() []byte { return v.key }

func (v *vertex) State() any { return v.state.Get(v.key) }

func (v *vertex) Forget() { v.state.Delete(v.key) }

func (v *vertex) Warn(message string) {
	v.piece.crew.Notify(fmt.Sprintf("warning: %q at %s: %s", v.Name, v.cause.Root.Origin(), message))
}

func (v *vertex) SetTimer(at int64) { v.timers.Set(at, v.key) }

func (v *vertex) Passed(at int64) bool {
	if at <= v.clock.Floor {
		return true
	} else if at != v.cause.Root.At {
		return at < v.cause.Root.At
	}
	root := v.timerRoot(at, string(v.key))
	return root.Compare(&v.cause.Root) <= 0
}

func (v *vertex) Emit(output int, r *record.Record) {
	if err := r.CheckSize(); err != nil {
		v.Fail(r, err)
		return
	}
	if output == v.late {
		v.piece.stats.Late++
	}
	v.send(output, r)
}

func (v *vertex) Fail(r *record.Record, cause error) {
	failure := record.Failure(v.Name, cause, &v.cause.Root, string(r.AppendJSON(nil)))
	if r.Time != record.NoTime {
		failure.Time = r.Time
	}
	if v.admitFailure(&failure) {
		v.send(len(v.outlets)-1, &failure)
	}
}

// admitFailure applies on_error, and reports whether the failure goes to the errors output.
func (v *vertex) admitFailure(failure *record.Record) bool {
	v.piece.stats.Failed++
	if v.OnError == flow.OnErrorStop {
		v.piece.fail(fmt.Errorf("%q stopped the flow (on_error: stop) at %s", v.Name, record.DescribeFailure(failure)))
	}
	return v.OnError == flow.OnErrorReport
}

func (v *vertex) send(output int, r *record.Record) {
	v.out = record.Record{Shape: r.Shape, Values: r.Values, Time: r.Time, Position: v.cause, Born: v.born}
	if v.Many {
		v.path = record.AppendStep(append(v.path[:0], v.cause.Path...), v.emitted)
		v.out.Path = v.path
	}
	v.emitted++
	v.outlets[output].receive(&v.out)
}
