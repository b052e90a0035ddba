package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/microflow/microflow/cloud/api"
	"github.com/microflow/microflow/microflow/observe"
)

// diary has the latest events. Those that people caused are kept apart, so that a flapping link cannot push them out.
type diary struct {
	events [2][]event
	news   []api.LogLine
}

type event struct {
	api.LogLine
	key    string
	stored json.RawMessage
}

const keptEvents = 1000

func (d *diary) keep(e event) {
	events := &d.events[min(1, len(e.By))]
	*events = append((*events)[max(0, len(*events)+1-keptEvents):], e)
}

// note logs an event. By names the token behind it, if there is one.
func (c *Cluster) note(by, flow, microflow, format string, args ...any) {
	line := api.LogLine{Time: c.now.UTC(), By: by, Flow: flow, Microflow: microflow, Text: fmt.Sprintf(format, args...)}
	c.keep(event{line, fmt.Sprintf("event/%020d", c.number()), encode(line)})
	c.news = append(c.news, line)
}

// News returns the events since it was last called.
func (c *Cluster) News() (news []api.LogLine) {
	news, c.news = c.news, nil
	return news
}

// Events returns those of one flow, or all, in order.
func (c *Cluster) Events(flow string) (lines []api.LogLine) {
	events := slices.Concat(c.events[:]...)
	slices.SortFunc(events, func(a, b event) int { return strings.Compare(a.key, b.key) })
	for _, e := range events {
		if flow == "" || e.Flow == flow {
			lines = append(lines, e.LogLine)
		}
	}
	return lines
}

// NoteDecision logs who has resumed a vertex, and how.
func (c *Cluster) NoteDecision(by, flow string, s observe.Suspension, d observe.Decision) {
	how := d.Action
	if d.Record != nil {
		how += ", with another record"
	}
	c.note(by, flow, s.Microflow, "%q is resumed at %s: %s", s.Vertex, s.Origin, how)
}
