package connector

import (
	"errors"
	"fmt"
	"io"

	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/settings"
)

// How much of the input check looks at.
const (
	sampledFiles = 16
	sampledRows  = 1000
	sampledBytes = 4 << 20
)

// survey is what the start of a source's files shows.
type survey struct {
	names []string
	types map[string]schema.Type
	// typed marks the fields that had a value other than null.
	typed     map[string]bool
	hasHeader bool
	// titled and uneven are warnings about headers.
	titled, uneven string
	good           int
	// failure is the first row that could not be read.
	failure error
	// smallTime says that a time was a number too small to be a recent date.
	smallTime bool
}

// inspect returns the schema of the input, as far as it can be seen from here.
// If the settings are sound, it also reports what the files show to be wrong.
func (in *fileInput) inspect(n *settings.Node, sound bool) schema.Schema {
	path := n.Get("path")
	files, err := in.files()
	if errors.Is(err, errNoFile) {
		path.Warnf("%v (its fields are not checked)", err)
		err = nil
	}
	s := survey{types: map[string]schema.Type{}, typed: map[string]bool{}}
	s.add(in.table.Columns)
	for _, f := range files[:min(len(files), sampledFiles)] {
		if in.live = f.stalls; !f.stalls && err == nil {
			err = s.read(&part{file: f, in: in, floor: record.NoTime})
		}
	}
	if err != nil {
		if sound {
			path.Failf("%v", err)
		}
		return schema.Schema{}
	}

	for _, warning := range []string{s.titled, s.uneven} {
		if warning != "" {
			path.Warnf("%s", warning)
		}
	}

	out := in.schemaOf(&s, n.Get("types"))
	_, hasTime := out.Type(in.time)
	switch {
	case in.time != "" && !hasTime:
		out.Field(n.Get("time"))
	case sound && s.failure != nil && s.good == 0:
		path.Failf("no row can be read; the first is %v", s.failure)
	case sound && s.smallTime && !n.Get("time_format").Exists():
		n.Get("time").Warnf("%s holds small numbers, which are read as seconds since 1970; set time_format to s, ms, us or ns to say what they are, or if they are a spreadsheet's day numbers, export them as dates", in.time)
	}
	return out
}

func (in *fileInput) schemaOf(s *survey, types *settings.Node) schema.Schema {
	out := schema.Schema{Known: len(s.names) > 0, TimeField: in.time}
	for _, name := range s.names {
		out.Fields = append(out.Fields, schema.Field{Name: name, Type: s.types[name]})
	}
	declared := s.hasHeader || in.table.Columns != nil
	if !declared {
		out.Note = fmt.Sprintf("if it first appears after %d records, list it under the source's types", sampledRows)
	}
	for _, entry := range types.Entries() {
		if _, found := out.Type(entry.Name); !found && declared {
			entry.Failf("types: %s", out.Unheard(entry.Name))
		}
		out = out.With(entry.Name, map[string]schema.Type{
			"string": schema.Text, "int": schema.Number, "float": schema.Number, "bool": schema.Bool,
		}[entry.Text])
	}
	return out
}

func (s *survey) add(names []string) {
	for _, name := range names {
		if _, seen := s.types[name]; !seen {
			s.names, s.types[name] = append(s.names, name), schema.Any
		}
	}
}

func (s *survey) read(p *part) error {
	if err := p.open(); err != nil {
		return err
	}
	defer p.close()
	s.noteHeader(p)
	for rows, size := 0, 0; rows < sampledRows && size < sampledBytes; rows++ {
		row, err := p.readRow()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		size += len(row.Text)
		if row.Err != nil && s.failure == nil {
			s.failure = fmt.Errorf("%s:%d: %w", p.path, row.Line, row.Err)
		}
		if row.Err == nil && !row.Blank {
			s.note(&row.Record)
			const year1973 = 1e8
			v, _ := p.time.Lookup(&row.Record)
			s.smallTime = s.smallTime || row.Time != record.NoTime && v.IsNumber() && v.Float() < year1973
		}
	}
	return nil
}

func (s *survey) noteHeader(p *part) {
	header, before := p.reader.Header(), len(s.names)
	if header == nil {
		return
	}
	s.add(header)
	if title := p.reader.Title(); title != "" && s.titled == "" {
		s.titled = fmt.Sprintf("%s starts with %q, which is taken for a title, and %q for the first column's name; "+
			"set skip to the number of lines above the header", p.path, record.Shorten(title, 40), header[0])
	}
	if s.hasHeader && s.uneven == "" && (len(s.names) > before || len(header) < before) {
		s.uneven = fmt.Sprintf("%s has other columns than the files before it; check the spelling in its header", p.path)
	}
	s.hasHeader = true
}

func (s *survey) note(r *record.Record) {
	s.good++
	s.add(r.Shape.Names())
	for i, name := range r.Shape.Names() {
		switch t := schema.TypeOf(r.Values[i]); {
		case r.Values[i].IsNull():
		case !s.typed[name]:
			s.types[name], s.typed[name] = t, true
		case s.types[name] != t:
			s.types[name] = schema.Any
		}
	}
}
