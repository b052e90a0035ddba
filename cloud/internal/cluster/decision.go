package cluster

import "github.com/microflow/microflow/microflow/observe"

// NoteDecision logs who has resumed a vertex, and how.
func (c *Cluster) NoteDecision(by, flow string, s observe.Suspension, d observe.Decision) {
	how := d.Action
	if d.Record != nil {
		how += ", with another record"
	}
	c.note(by, flow, s.Microflow, "%q is resumed at %s: %s", s.Vertex, s.Origin, how)
}
