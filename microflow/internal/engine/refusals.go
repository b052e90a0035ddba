package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/policy"
	"github.com/microflow/microflow/microflow/internal/record"
)

// refusals keeps the records that a sink's destination would not take. They cannot go to
// its errors output, since the answer comes later, and may differ on a replay.
type refusals struct {
	// Rejection may be read once the sink is closed.
	Rejection
	vertex *vertex
}

func newRefusals(v *vertex) *refusals {
	ref := flow.Ref{Vertex: v.Name, Output: "refused"}
	return &refusals{Rejection{Output: ref.String(), Path: v.piece.rejectPath(ref)}, v}
}

func (r *refusals) lead(isNew bool) {
	if isNew {
		_ = os.Remove(r.Path) // an earlier run's would mislead
	}
}

// add is called by the sink's goroutine. Once it returns nil, the sink counts the record as sent.
func (r *refusals) add(number int64, text string, cause error) error {
	p, failure := r.vertex.piece, record.Failure(r.vertex.Name, cause, &record.Root{Number: uint64(number)}, text)
	p.status.refused.Add(1)
	p.status.note(func(f *figures) { f.vertices[r.vertex.Name].Failed++ })
	p.crew.Monitor.noteFailure(p.Name, &failure)
	switch r.vertex.OnError {
	case policy.Stop:
		return fmt.Errorf("its destination refuses %s (on_error: stop)", record.DescribeFailure(&failure))
	case policy.Skip:
		return nil
	}
	if err := r.write(append(failure.AppendJSON(nil), '\n')); err != nil {
		return fmt.Errorf("its destination refuses %s; and %w", record.DescribeFailure(&failure), err)
	}
	if r.Count, r.Kept = r.Count+1, r.Kept+1; r.Count == 1 {
		r.First = record.DescribeFailure(&failure)
		p.crew.Notify(fmt.Sprintf("warning: the destination of %q refuses %s; such records go to %s", r.vertex.Name, r.First, r.Path))
	}
	return nil
}

func (r *refusals) write(line []byte) error {
	if info, err := os.Stat(r.Path); err == nil && info.Size() > MaxRejectBytes {
		return fmt.Errorf("%s is full of such records; mend the cause, move that file away, and run again", r.Path)
	} else if err := os.MkdirAll(filepath.Dir(r.Path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return cmp.Or(err, file.Close())
}
