package connector

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

var writeFileSpec = operator.Spec{
	Name: "write_file",
	Role: operator.RoleSink,
	Doc: "Writes each record's own fields, in order, as soon as the record arrives. It replaces the file, and makes its directory if needed.\n\n" +
		"A CSV's header is the first record's fields. A later record that lacks one leaves the cell empty; one with a further field goes to `errors`. " +
		"Text that a spreadsheet would run as a formula (it starts with `=`, `+`, `-`, `@`, a tab or a carriage return) gets a `'` in front.",
	Settings: []operator.Setting{
		{Name: "path", Doc: "The file, relative to the flow file; `\"-\"` is standard output."},
		{Name: "format", Default: "by extension", Doc: "`csv`, `tsv`, or `json` for JSON Lines, which is what any other extension gives."},
	},
	Example: operator.Example{
		Vertex: "write_file:\n  path: \"-\"\n  format: csv",
		Input:  "pump;note\nP1;=1+1\nP2;worn, noisy\n",
	},
	Build: buildWriteFile,
}

func buildWriteFile(s *operator.Setup) operator.Definition {
	n := s.Settings
	path := pathSetting(n, "results.jsonl")
	extension := strings.ToLower(filepath.Ext(path))
	if slices.Contains([]string{".gz", ".zip", ".zst", ".xls", ".xlsx", ".parquet"}, extension) {
		n.Get("path").Failf("write_file writes plain text, not %s; end the path in .jsonl, .csv or .tsv", extension)
	}
	if path != "" {
		path = s.Path(path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != operator.StandardStream {
		n.Get("path").Failf("%s is a directory; name a file in it", path)
	}
	format := n.Get("format").Choice(strings.TrimPrefix(extension, "."), "csv", "tsv", "json")
	return operator.Definition{
		Path: path,
		OpenSink: func(env operator.Environment) (operator.Sink, error) {
			sink := &fileSink{out: env.Stdout, encode: encodeJSON}
			if delimiter, ok := map[string]byte{"csv": ',', "tsv": '\t'}[format]; ok {
				sink.encode = newCSVEncoder(delimiter).encode
			}
			if path == operator.StandardStream {
				return sink, nil
			}
			return sink, sink.create(path)
		},
	}
}

func encodeJSON(dst []byte, r *record.Record) ([]byte, error) {
	return append(r.AppendJSON(dst), '\n'), nil
}

type fileSink struct {
	encode func(dst []byte, r *record.Record) ([]byte, error)
	buffer []byte
	out    io.Writer
	// file is nil for standard output, and regular is false for a pipe or a device.
	file    *os.File
	regular bool
	err     error
}

// create opens the file without O_APPEND, so each byte has a fixed offset, and
// a second copy of the vertex only writes the same bytes again.
func (s *fileSink) create(path string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		s.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	}
	if err != nil {
		return fmt.Errorf("%w; choose a path that can be written", err)
	}
	info, err := s.file.Stat()
	s.out, s.regular = s.file, err == nil && info.Mode().IsRegular()
	return nil
}

func (s *fileSink) Write(r *record.Record) error {
	const flushBytes = 256 << 10
	buffer, err := s.encode(s.buffer, r)
	if err != nil {
		return err
	}
	if s.buffer = buffer; len(buffer) >= flushBytes {
		_ = s.Flush() // the engine's own Flush returns the error
	}
	return nil
}

func (s *fileSink) Flush() error {
	if len(s.buffer) > 0 && s.err == nil {
		_, s.err = s.out.Write(s.buffer)
	}
	s.buffer = s.buffer[:0]
	return s.err
}

func (s *fileSink) Close() error {
	err := s.Flush()
	if err == nil && s.regular {
		err = s.file.Sync()
	}
	if s.file != nil {
		err = cmp.Or(err, s.file.Close())
	}
	return err
}
