package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/microflow/microflow/microflow/internal/record"
)

// sampleLines is how much of a file decides its delimiter and decimal mark.
const sampleLines = 200

// openCSV works out the dialect, and consumes any title and the header.
func openCSV(in *lines, options Options) (*csv, error) {
	c := &csv{lines: in, delimiter: options.Delimiter}
	// Excel's way to name the delimiter.
	if first, _ := in.peek(0); len(first.text) == len("sep=;") && strings.HasPrefix(first.text, "sep=") {
		c.delimiter = cmp.Or(c.delimiter, first.text[len("sep=")])
		in.next()
	}
	sample := takeSample(in, options.Live)
	if len(sample) == 0 && errors.Is(in.err, ErrPending) {
		return nil, ErrPending
	} else if len(sample) == 0 {
		return c, nil
	}
	if c.delimiter == 0 || c.delimiter == ' ' {
		c.delimiter = findDelimiter(sample, c.delimiter, len(options.Columns))
	}

	names := givenNames(sample, c.delimiter, &options)
	if names == nil && len(sample) < 2 && errors.Is(in.err, ErrPending) {
		return nil, ErrPending // a header alone does not show the dialect
	}
	if names == nil {
		width, _ := usualWidth(sample, c.delimiter)
		for !options.HeaderFirst && len(sample) > 1 && (isTitle(sample[0].text, c.delimiter, width) || isComment(sample, c.delimiter)) {
			c.title, sample = cmp.Or(c.title, sample[0].text), sample[1:]
		}
		header, _ := in.next()
		for header.number < sample[0].number {
			header, _ = in.next()
		}
		var err error
		if names, err = c.readHeader(header, sample[1:]); err != nil {
			return nil, fmt.Errorf("line %d: %w", header.number, err)
		}
		sample = sample[1:]
	}
	c.shape = record.NewShape(names...)
	for _, name := range names {
		c.asText = append(c.asText, options.Types[name] == "string")
	}
	c.notations = slices.Repeat([]notation{{decimal: options.Decimal, certain: true}}, len(names))
	if options.Decimal == 0 {
		c.notations = c.findNotations(sample, c.delimiter == ';' && !options.Live)
	}
	return c, nil
}

// givenNames returns nil if the file's header is to name the columns.
func givenNames(sample []line, delimiter byte, options *Options) (names []string) {
	first := sample[0].text
	cells, _ := splitCells(nil, first, delimiter)
	isName := func(cell string) bool {
		return slices.ContainsFunc(options.Unnamed, func(name string) bool { return strings.EqualFold(name, cell) })
	}
	switch {
	case options.Columns != nil:
		return options.Columns
	case options.Transposed:
		for i := range cells {
			names = append(names, fmt.Sprintf("column_%d", i+1))
		}
	case len(cells) != len(options.Unnamed) || strings.HasPrefix(first, "#") || isTitle(first, delimiter, len(cells)):
	case isData(cells), len(sample) > 1 && !slices.ContainsFunc(cells, isName) && !headsNumbers(sample, delimiter):
		return options.Unnamed
	}
	return names
}

// takeSample returns the first lines that are not blank, without consuming them.
func takeSample(in *lines, live bool) []line {
	for first, ok := in.peek(0); ok && isBlank(first.text); first, ok = in.peek(0) {
		in.next()
	}
	var sample []line
	for i, size := 0, 0; i < sampleLines && size < record.MaxBytes && (!live || i == 0); i++ {
		l, ok := in.peek(i)
		if !ok {
			break
		}
		if size += len(l.text); !isBlank(l.text) {
			sample = append(sample, l)
		}
	}
	return sample
}

// findDelimiter chooses the delimiter that gives most lines the same number of
// cells. A comma loses a tie, since it may be the decimal mark.
func findDelimiter(sample []line, given byte, columns int) byte {
	best, most := cmp.Or(given, ','), 0
	for _, delimiter := range []byte{'\t', ';', '|', ','} {
		if width, agree := usualWidth(sample, delimiter); given == 0 && width > 1 && agree > most {
			best, most = delimiter, agree
		}
	}
	if 2*most <= len(sample) && isAligned(sample, columns) {
		return wideSpace
	}
	// Spaces are also inside names and times, so every line must agree, and with numbers in it.
	if width, agree := usualWidth(sample, ' '); width > 1 && agree == len(sample) && agree > most {
		if cells, _ := splitCells(nil, sample[len(sample)-1].text, ' '); slices.ContainsFunc(cells, isNumber) {
			return ' '
		}
	}
	return best
}

// wideSpace stands for runs of two or more spaces, which leave "Flow Rate" and "2026-03-01 08:00" whole.
const wideSpace = 1

// isAligned is false where every space may as well end a cell, as the same words are in the same places on each line.
func isAligned(sample []line, columns int) bool {
	width, agree := usualWidth(sample, wideSpace)
	layouts, hasPhrase := map[string]bool{}, false
	for _, l := range sample {
		cells, _ := splitCells(nil, l.text, wideSpace)
		layout := ""
		for _, cell := range cells {
			words := strings.Fields(cell)
			if strings.Contains(cell, `"`) || len(words) > 1 && !slices.ContainsFunc(words, func(word string) bool { return !isNumber(word) }) {
				return false
			}
			layout, hasPhrase = fmt.Sprint(layout, " ", len(words)), hasPhrase || len(words) > 1
		}
		layouts[layout] = true
	}
	return hasPhrase && width > 1 && agree == len(sample) && (columns == width || columns == 0 && len(layouts) > 1)
}

// usualWidth returns the commonest number of cells, and how many lines have it.
func usualWidth(sample []line, delimiter byte) (width, agree int) {
	counts := map[int]int{}
	var cells []string
	for _, l := range sample {
		cells, _ = splitCells(cells[:0], l.text, delimiter)
		n := len(cells)
		if counts[n]++; counts[n] > agree || counts[n] == agree && n > width {
			width, agree = n, counts[n]
		}
	}
	return width, agree
}

// isTitle reports whether a line above the table fills too few cells to be its header.
func isTitle(text string, delimiter byte, width int) bool {
	cells, state := splitCells(nil, text, delimiter)
	filled := countFilled(cells)
	switch {
	case state != closed:
		return false
	case filled == 0:
		return true
	case len(cells) >= width:
		return width > 1 && filled == 1 && cells[0] != ""
	}
	return 2*filled <= width || strings.HasPrefix(text, "#")
}

// headsNumbers reports whether a line has only words, and one of them above a number or a time in the next.
func headsNumbers(sample []line, delimiter byte) bool {
	hasDigits := func(l line) bool {
		cells, _ := splitCells(nil, l.text, delimiter)
		return slices.ContainsFunc(cells, func(cell string) bool { return isNumber(cell) || cell != "" && cell[0]-'0' <= 9 })
	}
	return len(sample) > 1 && !hasDigits(sample[0]) && hasDigits(sample[1])
}

// isComment reports whether the first line starts as one does, and the next is the header.
func isComment(sample []line, delimiter byte) bool {
	return strings.HasPrefix(sample[0].text, "# ") && headsNumbers(sample[1:], delimiter)
}

// LooksLikeReading reports whether a cell is a number with decimals or a time, which no column is named.
func LooksLikeReading(cell string) bool { return looksLikeReading.MatchString(cell) }

var looksLikeReading = regexp.MustCompile(`^[-+]?\d+[.,]\d+([eE][-+]?\d+)?$|^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}[T ]\d{1,2}:\d\d`)

func isData(cells []string) bool {
	return slices.ContainsFunc(cells, looksLikeReading.MatchString) || !slices.ContainsFunc(cells, func(cell string) bool { return !isNumber(cell) })
}

func (c *csv) readHeader(header line, rows []line) ([]string, error) {
	row := Row{Text: header.text}
	if header.tooLong {
		return nil, errTooLong
	}
	if !c.split(&row) {
		return nil, errOpenQuote
	}
	names := slices.Clone(c.cells)
	if names[len(names)-1] == "" {
		used := c.usedColumns(rows)
		for len(names) > used && names[len(names)-1] == "" {
			names = names[:len(names)-1]
		}
	}
	if isData(names) && c.title != "" && c.delimiter == ',' && len(names) == 2 {
		return nil, fmt.Errorf(`this looks like data and not a header: %s; if it is one number with a decimal comma, set delimiter: ";", or else name the columns with columns: [a, b]`, record.Shorten(row.Text, 60))
	} else if isData(names) {
		return nil, fmt.Errorf("this looks like data and not a header: %s; if there is no header, name the %d columns with columns: [a, b, …]",
			record.Shorten(row.Text, 60), len(names))
	}
	for i, name := range names {
		if names[i] = strings.TrimSpace(name); names[i] == "" {
			names[i] = fmt.Sprintf("column_%d", i+1)
		}
	}
	if name, twice := record.Repeated(names); twice {
		return nil, fmt.Errorf("two columns are named %q; rename one, or set skip: %d and name them all with columns", name, header.number)
	}
	return names, nil
}

// usedColumns counts the columns up to the last that some row fills, and at least one.
func (c *csv) usedColumns(rows []line) int {
	used := 1
	for _, l := range rows {
		cells, _ := splitCells(nil, l.text, c.delimiter)
		for i, cell := range cells {
			if cell != "" {
				used = max(used, i+1)
			}
		}
	}
	return used
}

// findNotations gives each column the decimal mark that its cells prove, or else the one that the others' do.
// Where none does, and points may group thousands, as with semicolons they often do, it is wary of them.
func (c *csv) findNotations(sample []line, mayGroup bool) []notation {
	columns, all := make([]proofs, len(c.asText)), proofs{}
	var cells []string
	for _, l := range sample {
		cells, _ = splitCells(cells[:0], l.text, c.delimiter)
		for i, cell := range cells[:min(len(cells), len(columns))] {
			if !c.asText[i] && mayBeNumber(cell) {
				columns[i].add(cell)
			}
		}
	}
	for _, column := range columns {
		all.point, all.comma = all.point+column.point, all.comma+column.comma
	}
	notations := make([]notation, len(columns))
	for i, column := range columns {
		notations[i] = notation{cmp.Or(column.mark(), all.mark()), column.mark() != 0, mayGroup && all.mark() == 0, column.spaced}
	}
	return notations
}

// proofs counts the cells that are numbers with one decimal mark and not with the other.
type proofs struct {
	point, comma int
	// spaced says that one of them groups its thousands with spaces.
	spaced bool
}

func (p *proofs) add(cell string) {
	_, point := respell(cell, '.')
	_, comma := respell(cell, ',')
	if p.spaced = p.spaced || point != comma && strings.Contains(cell, " "); point && !comma {
		p.point++
	} else if comma && !point && strings.Contains(cell, ",") {
		p.comma++
	}
}

func (p proofs) mark() byte {
	switch {
	case p.comma > p.point:
		return ','
	case p.point > 0:
		return '.'
	}
	return 0
}
