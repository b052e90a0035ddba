package flow

import (
	"fmt"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/statestore"
)

// The topics below are microflow's own. No name in a flow starts with "-", so they clash with no output's.

// ControlTopic returns the topic that has a flow's generations, owners and checkpoints.
func ControlTopic(flow string) string { return flow + ".-control" }

// JournalTopic returns the topic that keeps what a vertex cannot replay.
func (f *Flow) JournalTopic(v *Vertex) string { return f.Name + "." + v.Name + ".-journal" }

// OutcomeTopic returns the journal of what has become of the records of a vertex that HasOutcomes.
func (f *Flow) OutcomeTopic(v *Vertex) string { return f.Name + "." + v.Name + ".-outcomes" }

// StateTopic returns the topic that has the contents of a micro-workflow's checkpoints.
func StateTopic(flow, microflow string) string { return flow + ".-state." + microflow }

// checkTopics refuses a cut that would carry an output on a topic of the user's, and so empty it.
func (f *Flow) checkTopics(pieces []*Microflow) error {
	users := map[string]string{}
	for _, v := range f.Vertices {
		users[v.Topic] = v.Name
	}
	for _, piece := range pieces {
		for _, topic := range piece.Writes {
			if user := users[topic.Name]; user != "" {
				return fmt.Errorf("this cut would carry %q on the topic %s, which %q uses; rename the vertex %[4]q, or the flow", topic.From, topic.Name, user, topic.From.Vertex)
			}
		}
	}
	return nil
}

func (l *loader) warnOfEchoes() {
	for _, sink := range l.Vertices {
		for i := 0; i < len(l.Vertices) && sink.Publishes != ""; i++ {
			if source := l.Vertices[i]; source.Hears != nil && source.Hears(sink.Broker, sink.Publishes) {
				sink.settings.Warnf("%q subscribes to what %q publishes, so records may go round for ever; publish on another topic", source.Name, sink.Name)
			}
		}
	}
}

const maxShards = 64

// Spreads reports whether a cluster gives its shards nodes of their own.
func (v *Vertex) Spreads() bool {
	return v.Shards > 1 && v.Task != nil
}

// ShardName returns that of a shard's unit.
func ShardName(vertex string, number int) string { return fmt.Sprintf("%s#%d", vertex, number) }

// Shard is one of the parts of a vertex with parallel.
type Shard struct {
	*Vertex
	Number int
	// In has its share of the vertex's input, Out all its outputs, State its checkpoints, and Outcomes its part of the OutcomeTopic.
	In, Out, State, Outcomes string
}

// Shard returns a shard of a vertex. The topics' names have the number of
// shards, since Kafka's clients do not notice at once when partitions are added.
func (f *Flow) Shard(v *Vertex, number int) Shard {
	topic := func(kind string) string {
		return log.Partition(fmt.Sprintf("%s.%s.-%s-%d", f.Name, v.Name, kind, v.Shards), number)
	}
	return Shard{v, number, topic("in"), topic("out"), topic("state"), topic("outcomes")}
}

// Groups returns the shard's first key group, and the one after its last.
func (s Shard) Groups() (first, end int) {
	bound := func(number int) int { return (number*statestore.Groups + s.Shards - 1) / s.Shards }
	return bound(s.Number), bound(s.Number + 1)
}

// ShardOf returns the number of the shard that has a key.
func (v *Vertex) ShardOf(key []byte) int { return statestore.Group(key) * v.Shards / statestore.Groups }
