// Package table reads records from text as people and programs save it:
// delimited rows or JSON, in several encodings, perhaps compressed.
package table

import (
	"bufio"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/microflow/microflow/microflow/internal/record"
)

// Options says what the contents cannot. The zero Options works everything out.
type Options struct {
	// Format is "csv", "json" or empty.
	Format string
	// Delimiter separates cells; a space stands for runs of spaces.
	Delimiter byte
	// Decimal is the decimal mark, '.' or ','.
	Decimal byte
	// Skip is the number of lines to ignore at the start.
	Skip int
	// HeaderFirst says that no title comes between those and the header.
	HeaderFirst bool
	// Columns names the cells of a table that has no header.
	Columns []string
	// Types forces the type of some fields, to one of TypeNames.
	Types map[string]string
	// Live says that more input may be slow to come, so that the format is
	// judged by the first line alone.
	Live bool
	// Opening is the Opening of an earlier input that this one goes on from, after so many Lines.
	Opening string
	Lines   uint64
}

// Row is one line or record of the input. Its fields are borrowed until the next is read.
type Row struct {
	record.Record
	Line uint64
	Text string
	// Blank says that the row holds nothing.
	Blank bool
	// Err says why the row could not be read. The rows after it still can.
	Err error
}

// Reader reads one table.
type Reader struct {
	lines   *lines
	json    record.Decoder
	csv     *csv
	convert []conversion
	row     Row
	opening string
	// renumber is added to the numbers of lines.
	renumber uint64
}

// Open works out the format of in from its file name and its first lines.
func Open(in io.Reader, name string, options Options) (*Reader, error) {
	text, err := decode(in)
	if err != nil {
		return nil, err
	}
	if options.Opening != "" {
		text = bufio.NewReaderSize(io.MultiReader(strings.NewReader(options.Opening), text), chunkBytes)
	}
	isJSON, spansLines := sniffJSON(text)
	extension := strings.ToLower(filepath.Ext(strings.TrimSuffix(name, ".gz")))
	isJSON = isJSON || slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension)
	if options.Format != "" {
		isJSON = options.Format == "json"
	}

	r := &Reader{lines: &lines{in: text}, convert: conversions(options.Types)}
	var opening strings.Builder
	if options.Live {
		r.lines.taken = &opening
	}
	if isJSON && spansLines {
		r.lines.in = &jsonFlattener{in: text}
	}
	for range options.Skip {
		r.lines.next()
	}
	if !isJSON {
		if r.csv, err = openCSV(r.lines, options); err != nil {
			return nil, err
		}
	}
	r.opening, r.lines.taken = opening.String(), nil
	if options.Lines > 0 {
		r.renumber = options.Lines - uint64(strings.Count(r.opening, "\n"))
	}
	return r, nil
}

// Opening returns the lines of a live input before its first row, which decide how rows are read.
func (r *Reader) Opening() string { return r.opening }

// Header returns the field names, if the format declares them.
func (r *Reader) Header() []string {
	if r.csv == nil || r.csv.shape == nil {
		return nil
	}
	return r.csv.shape.Names()
}

// Title returns the first line that was taken for a title above the header, if any was.
func (r *Reader) Title() string {
	if r.csv == nil {
		return ""
	}
	return r.csv.title
}

// Ready reports whether Next will return without waiting for input.
func (r *Reader) Ready() bool { return r.lines.ready() }

// Next returns the next row, or io.EOF.
func (r *Reader) Next() (*Row, error) {
	l, ok := r.lines.next()
	if !ok {
		return nil, r.lines.err
	}
	row := &r.row
	row.Line, row.Text, row.Blank, row.Err = l.number+r.renumber, l.text, false, nil
	switch {
	case l.tooLong:
		row.Err = errTooLong
	case isBlank(l.text):
		row.Blank = true
	case r.csv != nil:
		if r.csv.read(row); r.csv.interrupted {
			return nil, r.lines.err
		}
	default:
		row.Err = r.json.Decode(l.text, &row.Record)
	}
	for i := 0; i < len(r.convert) && row.Err == nil && !row.Blank; i++ {
		row.Err = r.convert[i].apply(&row.Record)
	}
	return row, nil
}

func isBlank(text string) bool {
	// 0x1a ends files from DOS.
	return text == "" || text[0] <= ' ' && strings.Trim(text, " \t\x1a") == ""
}
