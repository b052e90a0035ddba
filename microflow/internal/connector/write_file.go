package connector

import (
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
			return sink, sink.create(path, env.Resuming)
		},
	}
}

func encodeJSON(dst []byte, r *record.Record) ([]byte, error) {
	return append(r.AppendJSON(dst), '\n'), nil
}
