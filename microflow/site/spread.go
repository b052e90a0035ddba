package site

import (
	"fmt"
	"slices"

	"github.com/microflow/microflow/microflow/internal/flow"
)

// Spread is a vertex whose shards may each run on another node of its micro-workflow's log.
type Spread struct {
	Vertex string
	Shards int
	// Each stands for one shard. It has the micro-workflow's name and operators, since a node reads the whole file, and the vertex's Requires.
	Each *Microflow
}

// ShardName returns VERTEX#NUMBER.
func ShardName(vertex string, number int) string { return flow.ShardName(vertex, number) }

func (m *Microflow) findSpread() {
	for _, v := range m.model.Vertices {
		if v.Spreads() {
			m.Spread = append(m.Spread, Spread{v.Name, v.Shards, &Microflow{
				Flow: m.Flow, Name: m.Name, Priority: m.Priority, At: m.At, Near: m.Near, Standby: m.Standby || v.Standby,
				Vertices: []string{v.Name}, Operators: m.Operators, Requires: v.Requires, model: m.model, vertex: v.Name,
			}})
		}
	}
}

// OpenPart is Open for a shard of a vertex in the micro-workflow's Spread, or with no vertex, for all but those shards.
// The rules apply only to what is to run, so the node of a shard needs none of the rest's files, nor the rest's node its program.
func (r Rules) OpenPart(file, deployedFrom, vertex string) (*Microflow, error) {
	whole, err := parse(file, deployedFrom, r.Operators, &flow.Confinement{Blind: true})
	if err != nil {
		return nil, err
	}
	confinement := r.confinement()
	for _, v := range whole.model.Vertices {
		if v.Name != vertex && (vertex != "" || v.Spreads()) {
			confinement.Elsewhere = append(confinement.Elsewhere, v.Name)
		}
	}
	m, err := parse(file, deployedFrom, r.Operators, confinement)
	if err != nil || vertex == "" {
		return m, err
	}
	i := slices.IndexFunc(m.Spread, func(s Spread) bool { return s.Vertex == vertex })
	if i < 0 {
		return nil, fmt.Errorf("%q has no shards that spread here; give the node and the coordinator the same release of microflow", vertex)
	}
	return m.Spread[i].Each, nil
}

func (m *Microflow) shardName(number int) (string, error) {
	if !slices.ContainsFunc(m.model.Vertices, func(v *flow.Vertex) bool { return v.Name == m.vertex && number >= 0 && number < v.Shards }) {
		return "", fmt.Errorf("%q has no shard %d", m.vertex, number)
	}
	return ShardName(m.vertex, number), nil
}
