package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

// maxRejectBytes bounds the file of one output.
const maxRejectBytes = 16 << 20

// Rejection reports an errors or late output that had records and no reader.
type Rejection struct {
	// Output is VERTEX.errors or VERTEX.late.
	Output string
	// Count is the number of records, of which the first Kept are in the file at Path.
	Count, Kept int64
	Path        string
	// First is the origin and cause of the first.
	First string
}

// rejects keeps the records of such an output in a bounded file, made when first needed.
type rejects struct {
	Rejection
	vertex *vertex
	late   bool

	file   *os.File
	buffer []byte
	size   int
	full   bool
}

func newRejects(v *vertex, output string) *rejects {
	m, ref := v.piece.Microflow, flow.Ref{Vertex: v.Name, Output: output}
	path := filepath.Join(cmp.Or(v.piece.config.DataDir, m.Flow.Dir), "rejected", m.Flow.Name+"."+ref.String()+".jsonl")
	return &rejects{Rejection: Rejection{Output: ref.String(), Path: path}, vertex: v, late: output == operator.Late}
}

func (j *rejects) receive(r *record.Record) {
	if j.Count++; j.full {
		return
	}
	if j.late {
		cause := fmt.Errorf("its time, %s, is in a window that had closed, for the watermark was at %s; raise the source's lateness",
			record.FormatTime(r.Time, time.UTC), record.FormatTime(r.Root.At, time.UTC))
		failure := record.Failure(j.vertex.Name, cause, &r.Root, string(r.AppendJSON(nil)))
		r = &failure
	}
	if j.Count == 1 {
		j.First = record.DescribeFailure(r)
		j.create()
	}
	line := append(r.AppendJSON(j.buffer[:0]), '\n')
	j.buffer, j.size = line, j.size+len(line)
	if j.full = j.file == nil || j.size > maxRejectBytes; j.full {
		return
	}
	if _, err := j.file.Write(line); err != nil {
		j.full = true // the report says how many were kept
		return
	}
	j.Kept++
}

// create falls back to the temporary directory, as the flow's own may be read-only.
func (j *rejects) create() {
	err := os.MkdirAll(filepath.Dir(j.Path), 0o777)
	if err == nil {
		j.file, err = os.Create(j.Path)
	}
	if err != nil {
		if j.file, err = os.CreateTemp("", "*-"+filepath.Base(j.Path)); err == nil {
			j.Path = j.file.Name()
		}
	}
	j.vertex.piece.config.Notify(fmt.Sprintf("warning: records are going to %s, which nothing reads, and so to %s", j.Output, j.Path))
}

func (*rejects) advance(record.Mark) {}
