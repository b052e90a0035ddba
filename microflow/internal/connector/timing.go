package connector

import (
	"time"

	"github.com/microflow/microflow/microflow/internal/eventtime"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/settings"
)

var timeSettings = []operator.Setting{
	{Name: "lateness", Default: "`0s`", Doc: "How far out of order a record may be and still find its window open."},
	{Name: "max_jump", Default: "`1h`", Doc: "A time further ahead than this moves the watermark only if two more records bear it out."},
	{Name: "timezone", Default: "`UTC`", Doc: "The zone of times that name none."},
	{Name: "time_format", Default: "detected", Doc: "`s`, `ms`, `us` or `ns` since 1970, or a pattern such as `\"%d/%m/%Y %H:%M:%S\"`."},
}

// timing is how a source keeps time. Each of its parts starts from a copy.
type timing struct {
	// time is the field with the event time, or empty.
	time      string
	parser    eventtime.Parser
	watermark eventtime.Watermark
}

// checkTiming reads time and the timeSettings, some of which need it.
func checkTiming(n *settings.Node, needTime ...string) timing {
	if field := n.Get("time"); field.Kind == settings.List {
		field.Failf("time names one field; join a date and a time into one column first")
		field.Kind = settings.Broken
	}
	t := timing{
		time: n.Get("time").String(""), parser: eventtime.Parser{Zone: n.Get("timezone").Zone()},
		watermark: eventtime.NewWatermark(n.Get("lateness").Duration(0, 0), n.Get("max_jump").Duration(time.Hour, 0)),
	}
	var err error
	if t.parser.Format, err = eventtime.ParseFormat(n.Get("time_format").String("")); err != nil {
		n.Get("time_format").Failf("time_format: %v", err)
	}
	for _, name := range needTime {
		if n.Get(name).Exists() && !n.Get("time").Exists() {
			n.Get(name).Failf("%s has no effect without time; set time to the field that holds the event time", name)
		}
	}
	return t
}

// admit checks a record's size, and sets its event time from a field, if one is named.
func admit(r *record.Record, field *record.Field, parser *eventtime.Parser) error {
	if err := r.CheckSize(); err != nil || field.Name == "" {
		return err
	}
	v, err := field.Get(r)
	if err != nil {
		return err
	}
	t, err := parser.Parse(v)
	if err == nil {
		r.Time = t
	}
	return err
}
