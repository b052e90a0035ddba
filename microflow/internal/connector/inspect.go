package connector

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/microflow/microflow/microflow/internal/eventtime"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/settings"
	"github.com/microflow/microflow/microflow/internal/table"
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
	typed map[string]bool
	// header is that of the first file with one, sorted.
	header []string
	// titled and uneven are warnings about headers.
	titled, uneven, twoLines string
	good                     int
	// failure is the first row that could not be read.
	failure error
	// smallTime says that a time was a number too small to be a recent date.
	// oldTime says that one was large, and still before 1980.
	smallTime, oldTime bool
	// dateDigits counts the times that look like 20260301, and spreadsheet those like 46082.33.
	dateDigits, spreadsheet int
	// unread is the first failure of a file that has no good row, and wrapped a warning of JSON that is one object around a list.
	unread  error
	wrapped string
}

// inspect returns the schema of the input, as far as it can be seen from here.
// If the settings are sound, it also reports what the files show to be wrong.
func (in *fileInput) inspect(n *settings.Node, sound bool) schema.Schema {
	path := n.Get("path")
	files, err := in.files()
	if errors.Is(err, errNoFile) && in.follow {
		err = nil
	} else if errors.Is(err, errNoFile) {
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

	for _, warning := range []string{s.titled, s.uneven, s.twoLines, s.wrapped} {
		if warning != "" {
			path.Warnf("%s", warning)
		}
	}

	if in.follow && in.table.Columns == nil && s.mayLackHeader() { // after a truncation, and a restart must not be refused for that
		s = survey{}
	}
	out := in.schemaOf(&s, n.Get("types"))
	if in.fileField != "" {
		out = out.With(in.fileField, schema.Text)
	}
	timeFields, mistakes := n.Get("time"), n.Document().Mistakes()
	if in.time != nil {
		out.FieldList(timeFields)
	}
	guessed := !n.Get("time_format").Exists()
	switch {
	case !sound || n.Document().Mistakes() > mistakes:
	case s.failure != nil && s.good == 0 && !in.follow:
		path.Failf("no row can be read; the first is %v", s.failure)
	case s.unread != nil:
		path.Warnf("no row of one file can be read; the first is %v", s.unread)
	case guessed && s.dateDigits > 0 && s.dateDigits == s.good:
		timeFields.Failf(`%s holds numbers that may be dates, such as 20260301, or counts since 1970; set time_format to "%%Y%%m%%d", "%%Y%%m%%d%%H%%M" or the like, or to s or ms`, in.timeName())
	case guessed && s.spreadsheet > 0 && s.spreadsheet == s.good:
		timeFields.Failf("%s holds numbers that may be a spreadsheet's days or a count of seconds; set time_format to spreadsheet, s or ms", in.timeName())
	case guessed && s.smallTime:
		timeFields.Warnf("%s holds small numbers, which are read as seconds since 1970; set time_format to s, ms, us, ns or spreadsheet to say what they are", in.timeName())
	case guessed && s.oldTime:
		timeFields.Warnf("%s holds numbers that are read as times before 1980; set time_format to their unit, or if they count from another year than 1970, export them as dates", in.timeName())
	}
	out.TimeField = in.timeName()
	return out
}

func (in *fileInput) schemaOf(s *survey, types *settings.Node) schema.Schema {
	out := schema.Schema{Known: len(s.names) > 0}
	for _, name := range s.names {
		out.Fields = append(out.Fields, schema.Field{Name: name, Type: s.types[name]})
	}
	declared := s.header != nil || in.table.Columns != nil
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

// mayLackHeader reports whether what was taken for a header may as well be a row.
func (s *survey) mayLackHeader() bool {
	hasNumbers := slices.Contains(slices.Collect(maps.Values(s.types)), schema.Number)
	return s.header != nil && (!hasNumbers || slices.ContainsFunc(s.header, func(name string) bool { return table.Typed(name).IsNumber() }))
}

func (s *survey) add(names []string) {
	for _, name := range names {
		if _, seen := s.types[name]; !seen {
			s.names, s.types[name] = append(s.names, name), schema.Any
		}
	}
}

func (s *survey) read(p *part) error {
	if err := p.open(); err != nil && p.in.follow { // it may go on from a file before it
		s.unread = cmp.Or(s.unread, err)
		return nil
	} else if err != nil {
		return err
	}
	defer p.close()
	s.noteHeader(p)
	var failure error
	var previous *table.Row
	before, rows := s.good, 0
	for size := 0; rows < sampledRows && size < sampledBytes; rows++ {
		row, err := p.readRow()
		if errors.Is(err, io.EOF) || err != nil && p.in.follow { // that may be half written
			break
		} else if err != nil {
			return err
		}
		if size += len(row.Text); row.Blank {
			continue
		} else if row.Err != nil {
			failure = cmp.Or(failure, fmt.Errorf("%s:%d: %w", p.path, row.Line, row.Err))
		} else {
			s.note(&row.Record)
			s.noteTime(p, &row.Record)
		}
		const reachOfTitles = 50
		if rows < reachOfTitles && row.Shape != nil && len(row.Values) == len(row.Shape.Names()) {
			if previous != nil && p.reader.Header() != nil && s.twoLines == "" && wordsAboveData(&previous.Record, &row.Record) > min(1, rows-1) {
				s.twoLines = fmt.Sprintf("line %d of %s looks like part of the header; if it has the names, set skip: %d, and if it has units, skip: %[1]d and columns",
					previous.Line, p.path, previous.Line-1)
			}
			previous = keep(row)
		}
	}
	if rows == 1 && previous != nil && p.in.table.Records == "" && listOfObjects(&previous.Record) != "" {
		s.wrapped = fmt.Sprintf("%s is read as one record; to read each item of its list, set records: %s", p.path, listOfObjects(&previous.Record))
	}
	if s.failure = cmp.Or(s.failure, failure); s.good == before {
		s.unread = cmp.Or(s.unread, failure)
	}
	return nil
}

// wordsAboveData counts, in a row with no number or time, the words above one.
func wordsAboveData(row, next *record.Record) (words int) {
	isData := func(v record.Value) bool { return v.IsNumber() || table.LooksLikeReading(v.String()) }
	for i, v := range row.Values[:min(len(row.Values), len(next.Values))] {
		if isData(v) {
			return 0
		} else if v.Kind() == record.KindText && isData(next.Values[i]) {
			words++
		}
	}
	return words
}

func listOfObjects(r *record.Record) string {
	for i, name := range r.Shape.Names() {
		for item := range r.Values[i].Items() {
			if item.IsObject() {
				return name
			}
		}
	}
	return ""
}

func (s *survey) noteTime(p *part, r *record.Record) {
	const year1973, year1980, day1990, day2060 = 1e8, 3.15e17, 32874, 58440
	if len(p.time) == 0 {
		return
	}
	v, _ := p.written(r)
	if eventtime.LooksLikeDigitsOfADate(v) {
		s.dateDigits++
	} else if v.IsNumber() && v.Float() > day1990 && v.Float() < day2060 {
		s.spreadsheet++
	}
	s.smallTime = s.smallTime || v.IsNumber() && v.Float() < year1973
	s.oldTime = s.oldTime || v.IsNumber() && r.Time < year1980
}

func (s *survey) noteHeader(p *part) {
	header := p.reader.Header()
	if header == nil {
		return
	}
	s.add(header)
	if title := p.reader.Title(); title != "" && s.titled == "" {
		s.titled = fmt.Sprintf("%s starts with %q, which is taken for a title, and %q for the first column's name; "+
			"set skip to the number of lines above the header", p.path, record.Shorten(title, 40), header[0])
	}
	if sorted := slices.Sorted(slices.Values(header)); s.header == nil {
		s.header = sorted
	} else if s.uneven == "" && !slices.Equal(sorted, s.header) {
		s.uneven = fmt.Sprintf("%s has other columns than the files before it; check the spelling in its header", p.path)
	}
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
