package microflow

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/microflow/microflow/microflow/internal/engine"
)

// Resending returns the flow with the records in a file of failures as more input, each to the vertex that its line names.
// Running that is a change of the flow which keeps all state, and so is running the plain flow afterwards.
func (f *Flow) Resending(path string) (*Flow, error) {
	model, err := f.model.Resending(path)
	if err != nil {
		return nil, err
	}
	return &Flow{model}, nil
}

// ListFailed copies, as JSON Lines, the records of a flow that have failed or been refused, and that no vertex has read.
// Dir is the data directory of its run or node, or if it had none, the flow's own. With a vertex, it copies only those of that.
// Warn is told of a file that may have had no room for all.
func ListFailed(out io.Writer, dir, flow, vertex string, warn func(string)) error {
	dir = filepath.Join(dir, "rejected")
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if parts := strings.Split(entries[i].Name(), "."); len(parts) == 4 && parts[0] == flow && (vertex == "" || parts[1] == vertex) &&
			(parts[2] == "errors" || parts[2] == "refused") && parts[3] == "jsonl" {
			path := filepath.Join(dir, entries[i].Name())
			const longestLine = 1 << 20
			if info, err := entries[i].Info(); err == nil && info.Size() > engine.MaxRejectBytes-longestLine {
				warn("warning: " + path + " is full or nearly so, and what does not fit is only counted; move it away before the flow next starts, or let a sink read errors")
			}
			err = copyWholeLines(out, path)
		}
	}
	return err
}

// copyWholeLines leaves out one that is being written, and the zeros that a power cut can leave.
func copyWholeLines(out io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines, to := bufio.NewReader(file), bufio.NewWriterSize(out, 64<<10); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return to.Flush()
		} else if err == nil && !strings.ContainsRune(line, 0) {
			_, err = to.WriteString(line)
		}
		if err != nil {
			return err
		}
	}
}
