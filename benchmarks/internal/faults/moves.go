package faults

import (
	"maps"
	"net/http"
	"slices"

	"github.com/microflow/microflow/cloud/api"
)

// piece returns a micro-workflow as the coordinator knows it.
func (s *sites) piece(name string) api.Microflow {
	var flow api.Flow
	s.await(func() string { return trouble(s.call(http.MethodGet, api.Path("flows", flowName), nil, &flow)) })
	return flow.Microflows[slices.IndexFunc(flow.Microflows, func(m api.Microflow) bool { return m.Name == name })]
}

// route returns where a fault's piece is, and where it would go. From the edge, each way is across sites.
func (s *sites) route(f fault) (from, to string) {
	switch from = s.piece(f.piece).Node; {
	case from == gateway:
		return from, cloudNodes[f.dice%2]
	case f.acrossSites:
		return from, gateway
	}
	return from, cloudNodes[1-slices.Index(cloudNodes, from)]
}

// move returns once the move has begun.
func (s *sites) move(piece, to string) {
	s.await(func() string {
		return trouble(s.call(http.MethodPut, api.Path("flows", flowName, "microflows", piece, "migration"), api.Migration{To: to}, nil))
	})
}

// goHome puts all work where it started.
func (s *sites) goHome() {
	for _, name := range slices.Sorted(maps.Keys(homes)) {
		if s.piece(name).Node != homes[name] {
			s.move(name, homes[name])
			s.await(func() string {
				m := s.piece(name)
				return unless(m.Node == homes[name] && m.MovingTo == "", "%s is on %s and not at home: %s %s", name, m.Node, m.Progress, m.Reason)
			})
			s.await(s.unrest)
		}
	}
}
