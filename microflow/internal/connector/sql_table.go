package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/microflow/microflow/microflow/internal/eventtime"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/table"
)

// sqlTable fits records to the columns of a table.
type sqlTable struct {
	path                  []string
	timeColumn, timeField string
	// zone is nil if none is set, and hints has what is known of the fields' types.
	zone  *time.Location
	hints schema.Schema

	// name is as SQL spells it. Columns is nil until they have been read.
	name    string
	columns []column
	layouts record.PerShape[*sqlLayout]
	decoder record.Decoder
}

type column struct {
	name string
	// kind is its type as SQL spells it, and base without its length or precision.
	kind, base string
}

// sqlLayout has the column of each field of a shape, and the statement that inserts a JSON list of such rows.
type sqlLayout struct {
	columns   []column
	shape     *record.Shape
	statement string
	err       error
}

// sqlRow is a parcel that is ready to be inserted, or has the cause why not.
type sqlRow struct {
	parcel
	record record.Record
	layout *sqlLayout
	cause  error
}

func (d *database) prepareRows(ctx context.Context, parcels []parcel) (rows, refused []sqlRow, err error) {
	rows, setter := make([]sqlRow, len(parcels)), record.NewSetter(d.timeColumn)
	for i, p := range parcels {
		r := &rows[i].record
		rows[i].parcel, rows[i].cause = p, d.decoder.Decode(string(p.body), r)
		if r.Time = p.time; d.timeColumn != "" && p.time != record.NoTime {
			setter.Set(r, record.Text(record.FormatTime(p.time, time.UTC)))
		}
	}
	// A column may have been added since they were read.
	if d.columns == nil || slices.ContainsFunc(rows, func(row sqlRow) bool { return d.layouts.For(row.record.Shape).err != nil }) {
		err = d.readColumns(ctx)
	}
	if err == nil && d.columns == nil {
		if err = d.create(ctx, &rows[0].record); err == nil {
			err = d.readColumns(ctx)
		}
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		if d.fit(&rows[i]); rows[i].cause != nil {
			refused = append(refused, rows[i])
		}
	}
	return slices.DeleteFunc(rows, func(row sqlRow) bool { return row.cause != nil }), refused, err
}

func (d *database) readColumns(ctx context.Context) error {
	// A table that was made without quotes has its name in lower case.
	found, err := d.query(ctx, `SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod), format_type(atttypid, NULL) FROM pg_attribute
		WHERE attrelid = coalesce(to_regclass($1), to_regclass(lower($1))) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, quoteIdentifier(d.path...))
	d.columns, d.layouts = nil, record.PerShape[*sqlLayout]{Derive: d.layOut}
	for _, row := range found {
		d.name, d.columns = string(row[0]), append(d.columns, column{string(row[1]), string(row[2]), string(row[3])})
	}
	return err
}

// create takes the first record's fields, so that the table does not depend on how many have arrived.
func (d *database) create(ctx context.Context, first *record.Record) error {
	var columns []string
	for i, name := range first.Shape.Names() {
		v := first.Values[i]
		t, _ := d.hints.Type(name)
		kind := map[schema.Type]string{schema.Any: "numeric", schema.Number: "numeric", schema.Text: "text", schema.Bool: "boolean"}[cmp.Or(schema.TypeOf(v), t)]
		if _, err := time.Parse(time.RFC3339, v.String()); err == nil || name == d.timeField {
			kind = "timestamptz"
		} else if v.Kind() == record.KindNested {
			kind = "jsonb"
		}
		if name != "" && len(name) <= maxIdentifier && !strings.Contains(name, "\x00") {
			columns = append(columns, quoteIdentifier(name)+" "+kind)
		}
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%s)", quoteIdentifier(d.path...), strings.Join(columns, ", "))
	_, err := d.query(ctx, statement)
	if err == nil {
		d.env.Notify(fmt.Sprintf("%s has no table yet, and so runs %.2000s", d.sink, strings.Map(printable, statement)))
	}
	return err
}

func printable(c rune) rune {
	if unicode.IsControl(c) {
		return '?'
	}
	return c
}

func (t *sqlTable) layOut(s *record.Shape) *sqlLayout {
	layout := &sqlLayout{}
	var names, quoted, typed []string
	for _, field := range s.Names() {
		i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == field })
		if i < 0 {
			i = slices.IndexFunc(t.columns, func(c column) bool { return c.name == strings.ToLower(field) })
		}
		if i < 0 || slices.Contains(names, t.columns[i].name) {
			layout.err = fmt.Errorf("the table has no column for the field %q; add one, or drop or rename the field with a select", field)
			return layout
		}
		c := t.columns[i]
		layout.columns, names = append(layout.columns, c), append(names, c.name)
		quoted, typed = append(quoted, quoteIdentifier(c.name)), append(typed, quoteIdentifier(c.name)+" "+c.kind)
	}
	if names == nil {
		layout.err = errors.New("the record has no fields; filter such records out")
	}
	// The values travel as JSON in one parameter, and the server converts them, so integers stay exact and text stays text.
	layout.shape = record.NewShape(names...)
	layout.statement = fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM json_to_recordset($1) AS r(%s)", t.name, strings.Join(quoted, ", "), strings.Join(typed, ", "))
	return layout
}

// fit respells the values that the server would refuse or misread.
func (t *sqlTable) fit(row *sqlRow) {
	r := &row.record
	row.layout = t.layouts.For(r.Shape)
	if row.cause = row.layout.err; row.cause != nil {
		return
	}
	timeField := r.Shape.Index(t.timeField)
	r.Shape = row.layout.shape
	for i, c := range row.layout.columns {
		switch v := r.Values[i]; {
		case v.IsNull():
		case i == timeField && c.base == "timestamp with time zone" && r.Time != record.NoTime:
			r.Values[i] = record.Text(record.FormatTime(r.Time, time.UTC))
		case c.base == "date" && isoDate.MatchString(v.String()):
		case c.base == "date" || strings.HasPrefix(c.base, "timestamp") && !strings.HasSuffix(c.base, "]"):
			at, err := t.readTime(v, r.Time, c.base == "timestamp with time zone")
			if r.Values[i] = record.Text(record.FormatTime(at, time.UTC)); err != nil {
				row.cause = fmt.Errorf("%s: %w", c.name, err)
			}
		case slices.Contains([]string{"smallint", "integer", "bigint"}, c.base) && v.Kind() == record.KindFloat:
			r.Values[i], _ = record.ParseValue(string(v.AppendCanonical(nil))) // 2.0 is 2
		}
	}
}

var isoDate = regexp.MustCompile(`^\d{4}[-/]\d\d?[-/]\d\d?`)

var errZoneless = errors.New("the time names no zone, and is not the event time in UTC; set timezone on write_sql, or set its time to this column")

func (t *sqlTable) readTime(v record.Value, eventTime int64, zoned bool) (int64, error) {
	in := func(zone *time.Location) (int64, error) { return (&eventtime.Parser{Zone: zone}).Parse(v) }
	at, err := in(time.UTC)
	switch {
	case err != nil || eventtime.LooksLikeDigitsOfADate(table.Typed(v.String())):
		return 0, fmt.Errorf("cannot read %s as a time; write it as RFC 3339 with a map, or if it is the event time, set time on write_sql to this column", v.Brief())
	case zoned && t.zone != nil: // in a repeated hour, it is of the pass that the record is
		return (&eventtime.Parser{Zone: t.zone, History: eventtime.History{Previous: max(0, eventTime), Ties: true}}).Parse(v)
	}
	if zoned && at != eventTime && eventTime != record.NoTime {
		if elsewhere, _ := in(time.FixedZone("", 1)); elsewhere != at {
			return 0, errZoneless
		}
	}
	return at, nil
}

// statement covers the first n rows, which have the same columns. Others then get their defaults.
func (t *sqlTable) statement(rows []sqlRow) (statement string, list []byte, n int) {
	for ; n < len(rows) && rows[n].layout.statement == rows[0].layout.statement; n++ {
		list = rows[n].record.AppendJSON(append(list, ','))
	}
	list[0] = '['
	return rows[0].layout.statement, append(list, ']'), n
}
