package table

import (
	"bufio"
	"errors"
	"io"
)

// sniffJSON reports whether the text starts like JSON records, and whether
// they are an array or indented objects, as opposed to JSON Lines.
func sniffJSON(text *bufio.Reader) (isJSON, spansLines bool) {
	var opening byte
	for n := 1; ; n++ {
		start, _ := text.Peek(n)
		if len(start) < n {
			return opening != 0, false
		}
		switch c := start[n-1]; {
		case opening == '{' && (c == '\n' || c == '\r'):
			return true, true
		case c <= ' ':
		case opening == '{':
			return c == '"' || c == '}', false
		case opening == '[':
			return c == '{' || c == ']', true
		case c == '{' || c == '[':
			opening = c
		default:
			return false, false
		}
	}
}

// jsonFlattener turns arrays of records, and indented records, into JSON Lines.
// It only follows brackets and quotes; what it passes on is checked later.
type jsonFlattener struct {
	in              *bufio.Reader
	depth           int
	quoted, escaped bool
	// pending says that the current line has something on it.
	pending, inArray bool
	lineEnds         bool
}

func (f *jsonFlattener) Read(out []byte) (int, error) {
	n := 0
	for n < len(out) && (n == 0 || f.lineEnds || f.in.Buffered() > 0) {
		if f.lineEnds {
			out[n], f.lineEnds, f.pending = '\n', false, false
			n++
			continue
		}
		c, err := f.in.ReadByte()
		if errors.Is(err, io.EOF) && f.inArray && !f.pending {
			err = errors.New("the JSON array has no closing bracket, so the file may be cut short; complete it")
		}
		if err != nil {
			return n, err
		}
		if c, keep := f.step(c); keep {
			out[n], f.pending = c, true
			n++
		}
	}
	return n, nil
}

func (f *jsonFlattener) step(c byte) (byte, bool) {
	switch {
	case f.quoted:
		f.quoted, f.escaped = f.escaped || c != '"', !f.escaped && c == '\\'
	case c == '"':
		f.quoted = true
	case c <= ' ':
		return ' ', f.pending
	case f.depth == 0 && (c == ',' || c == ']' || c == '[' && !f.inArray):
		f.inArray, f.lineEnds = c == '[' || f.inArray && c == ',', f.pending
		return 0, false
	case c == '{' || c == '[':
		f.depth++
	case (c == '}' || c == ']') && f.depth > 0:
		f.depth--
		f.lineEnds = f.depth == 0
	}
	return c, true
}
