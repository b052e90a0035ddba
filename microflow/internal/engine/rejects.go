package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

// MaxRejectBytes bounds the file of one output.
const MaxRejectBytes = 16 << 20

// Rejection reports an output such as errors or late that had records and no reader.
type Rejection struct {
	// Output is VERTEX.OUTPUT, or for what a sink's destination would not take, VERTEX.refused.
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
	// cause is that of the output, if it has one.
	output, cause string

	file   *os.File
	buffer []byte
	size   int64
	full   bool
}

// rejectTally is what a checkpoint keeps of rejects.
type rejectTally struct {
	Count int64  `json:"count"`
	Kept  int64  `json:"kept"`
	Size  int64  `json:"size"`
	First string `json:"first"`
}

func newRejects(v *vertex, output string) *rejects {
	ref := flow.Ref{Vertex: v.Name, Output: output}
	var t rejectTally
	v.piece.recall(v.Name, tableRejected, output, &t)
	return &rejects{Rejection: Rejection{ref.String(), t.Count, t.Kept, v.piece.rejectPath(ref), t.First}, vertex: v, output: output, size: t.Size}
}

func (p *piece) rejectPath(ref flow.Ref) string {
	dir := filepath.Join(cmp.Or(p.crew.DataDir, p.Flow.Dir), "rejected")
	if p.crew.Hosting != nil {
		dir = p.crew.Hosting.RejectDir
	}
	return filepath.Join(dir, p.Flow.Name+"."+ref.String()+".jsonl")
}

func (j *rejects) tally() rejectTally { return rejectTally{j.Count, j.Kept, j.size, j.First} }

// lead goes on in the file as it is found. Each record has a fixed offset, so a replay writes none twice.
func (j *rejects) lead(isNew bool) {
	if info, err := os.Stat(j.Path); isNew && j.Count == 0 {
		_ = os.Remove(j.Path) // an earlier run's would mislead
	} else if err != nil || info.Size() < j.size {
		j.Kept, j.size, j.full = 0, 0, false
	}
}

func (j *rejects) receive(r *record.Record) {
	if j.Count++; j.full {
		return
	}
	if j.output == operator.Late {
		cause := fmt.Errorf("its time, %s, is too far behind the watermark, which was at %s; raise the source's lateness, or if it is live and sends in bursts, its idle",
			record.FormatTime(r.Time, time.UTC), record.FormatTime(r.Root.At, time.UTC))
		failure := record.Failure(j.vertex.Name, cause, &r.Root, string(r.AppendJSON(nil)))
		r = &failure
	}
	if j.cause != "" {
		failure := record.Failure(j.vertex.Name, errors.New(j.cause), &r.Root, string(r.AppendJSON(nil)))
		r = &failure
	}
	if j.Count == 1 {
		j.First = record.DescribeFailure(r)
	}
	if j.buffer = r.AppendJSON(j.buffer[:0]); j.output == operator.Errors && j.vertex.Role != operator.RoleSource && r.Time != record.NoTime {
		j.buffer = fmt.Appendf(j.buffer[:len(j.buffer)-1], `,"time":%q}`, record.FormatTime(r.Time, time.UTC)) // for --resend
	}
	j.buffer = append(j.buffer, '\n')
	if j.full = j.size+int64(len(j.buffer)) > MaxRejectBytes; !j.full && j.vertex.piece.leading {
		j.full = !j.write() // the report says how many were kept
	}
	if !j.full {
		j.Kept, j.size = j.Kept+1, j.size+int64(len(j.buffer))
	}
}

func (j *rejects) write() (ok bool) {
	if j.file == nil {
		j.create()
	}
	_, err := j.file.WriteAt(j.buffer, j.size)
	return err == nil
}

// create falls back to the temporary directory, as the flow's own may be read-only.
func (j *rejects) create() {
	err := os.MkdirAll(filepath.Dir(j.Path), 0o777)
	if err == nil {
		j.file, err = os.OpenFile(j.Path, os.O_WRONLY|os.O_CREATE, 0o666)
	}
	if err != nil {
		if j.file, err = os.CreateTemp("", "*-"+filepath.Base(j.Path)); err == nil {
			j.Path, j.Kept, j.size = j.file.Name(), 0, 0
		}
	}
	j.vertex.piece.crew.Notify(fmt.Sprintf("warning: records are going to %s, which nothing reads, and so to %s\n    the first: %s", j.Output, j.Path, j.First))
}

func (*rejects) advance(record.Mark) {}
