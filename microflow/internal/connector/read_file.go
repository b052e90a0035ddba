package connector

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/settings"
	"github.com/microflow/microflow/microflow/internal/table"
)

var readFileSpec = operator.Spec{
	Name: "read_file",
	Role: operator.RoleSource,
	Doc: "Reads CSV or JSON from a file, from the files of a glob, or from standard input. " +
		"The format follows from the extension and the contents; [Reading files](files.md) has the rules. " +
		"The files of a glob are merged by event time, not read one after another. A row that cannot be read goes to `errors`.",
	Settings: slices.Concat([]operator.Setting{
		{Name: "path", Doc: "A file or a glob, relative to the flow file; `\"-\"` is standard input."},
		{Name: "time", Default: "none", Doc: "The field that holds the event time."},
	}, timeSettings, []operator.Setting{
		{Name: "columns", Default: "the header", Doc: "The field names of a table that has no header."},
		{Name: "types", Default: "detected", Doc: "Lines of the form `field: type`, where the type is `string`, `int`, `float` or `bool`."},
		{Name: "format", Default: "detected", Doc: "`csv` or `json`."},
		{Name: "delimiter", Default: "detected", Doc: "One character, `tab`, or `spaces` for runs of them."},
		{Name: "decimal", Default: "detected", Doc: "The decimal mark: `\".\"` or `\",\"`."},
		{Name: "skip", Default: "titles are detected", Doc: "Lines to ignore at the start of each file."},
		rateSetting,
	}),
	Example: operator.Example{
		Vertex: "read_file:\n  path: in.csv\n  time: when\n  types:\n    tag: string",
		Input:  "when;tag;bar\n01.03.2026 08:00:00;0071;2,5\n",
	},
	Build: buildReadFile,
}

// fileInput is the checked settings of a read_file.
type fileInput struct {
	vertex string
	// dir and pattern are apart because only the pattern's wildcards are meant as such.
	dir, pattern string
	table        table.Options
	timing
	// live says that the input is a pipe or a device.
	live bool
}

func buildReadFile(s *operator.Setup) operator.Definition {
	n := s.Settings
	mistakes := n.Document().Mistakes()
	in := &fileInput{
		vertex: s.Vertex, dir: s.Dir, pattern: pathSetting(n, "readings.csv"), table: tableOptions(n),
		timing: checkTiming(n, "lateness", "max_jump", "timezone", "time_format"),
	}
	if in.parser.Format.IsPattern() {
		in.table.Types[in.time] = "string" // 01032026 must keep its zero
	}

	var out schema.Schema
	if in.pattern != "" {
		out = in.inspect(n, n.Document().Mistakes() == mistakes)
	}
	// A misspelt time has been reported, and need not be again by every window.
	if !n.Get("time").Exists() && !slices.ContainsFunc(n.Items, func(item *settings.Node) bool { return item.Kind == settings.Broken }) {
		out.Untimed = s.Vertex
	}
	return operator.Definition{
		Outputs: operator.MainOutput(out), Rate: n.Get("rate").Positive(0), Path: s.Path(in.pattern),
		OpenSource: in.open, Live: in.live, Meaning: path.Clean(in.pattern) + " " + in.time,
	}
}

func pathSetting(n *settings.Node, example string) string {
	setting := n.Require("path", example)
	text, ok := setting.Value()
	if ok && text == "" {
		setting.Failf(`path is empty; name a file, or write "-" for standard input or output`)
	}
	return text
}

func tableOptions(n *settings.Node) table.Options {
	options := table.Options{
		Format: n.Get("format").Choice("", "csv", "json"), Skip: int(n.Get("skip").Int(0, 0, 1e6)),
		HeaderFirst: n.Get("skip").Exists(), Columns: n.Get("columns").Strings(), Types: map[string]string{},
	}
	if decimal := n.Get("decimal").Choice("", ".", ","); decimal != "" {
		options.Decimal = decimal[0]
	}
	if text, ok := n.Get("delimiter").Value(); ok {
		text = cmp.Or(map[string]string{"tab": "\t", `\t`: "\t", "spaces": " "}[text], text)
		if len(text) != 1 || strings.ContainsAny(text, "\"\r\n\x00") {
			n.Get("delimiter").Failf(`delimiter must be one ASCII character such as ";", or tab, or spaces`)
		} else {
			options.Delimiter = text[0]
		}
	}
	for _, entry := range n.Get("types").Entries() {
		options.Types[entry.Name] = entry.Choice("string", table.TypeNames...)
	}
	return options
}
