package cloud

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/microflow/microflow/cloud/api"
	"github.com/microflow/microflow/cloud/internal/cluster"
	"github.com/microflow/microflow/edge/protocol"
	"github.com/microflow/microflow/microflow/observe"
)

func getIdentity(c *call) error {
	return c.answer(http.StatusOK, api.Identity{Name: c.by, Role: c.role, Cluster: true})
}

func getGraph(c *call) (err error) {
	var graph observe.Graph
	if c.locked(func() { graph, err = c.cluster.Graph(c.request.PathValue("flow")) }); err != nil {
		return err
	}
	return c.answer(http.StatusOK, graph)
}

func getMigrations(c *call) (err error) {
	var travels cluster.Travels
	if c.locked(func() { travels, err = c.cluster.Travels(c.request.PathValue("flow")) }); err != nil {
		return err
	}
	return c.answer(http.StatusOK, travels.Moves)
}

func getMeasurements(c *call) error {
	flow := c.request.PathValue("flow")
	copies, missing, err := gather[observe.Copy](c, "measurements", protocol.Request{Measure: flow})
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, api.Measurements{Bounds: observe.Bounds(), Copies: copies, Missing: missing})
}

func getFailures(c *call) error {
	failures, _, err := gather[observe.Failure](c, "failures", protocol.Request{Failures: c.request.PathValue("flow")})
	if err != nil {
		return err
	}
	slices.SortStableFunc(failures, func(a, b observe.Failure) int { return a.Time.Compare(b.Time) })
	return c.answer(http.StatusOK, failures)
}

// gather asks each node that has a copy of the flow, and names those that do not answer soon.
func gather[T any](c *call, kind string, request protocol.Request) (all []T, missing []string, err error) {
	flow := cmp.Or(request.Measure, request.Failures)
	var nodes []string
	if c.locked(func() { nodes, err = c.cluster.NodesOf(flow) }); err != nil {
		return nil, nil, err
	}
	all, missing = askEach(nodes, func(node string) ([]T, error) { return shared[T](c.term, poll{node, kind, flow}, request) })
	return all, missing, nil
}

func askEach[T any](nodes []string, ask func(node string) ([]T, error)) (all []T, missing []string) {
	answers, errs := make([][]T, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { answers[i], errs[i] = ask(node) })
	}
	asking.Wait()
	all, missing = []T{}, []string{}
	for i, node := range nodes {
		if errs[i] != nil {
			missing = append(missing, node)
		} else {
			all = append(all, answers[i]...)
		}
	}
	return all, missing
}

// poll is a question that many viewers may have for a node.
type poll struct{ node, kind, flow string }

// shared asks a node once for all who want the same within a moment, so that more viewers cost an uplink no more.
func shared[T any](t *term, p poll, request protocol.Request) ([]T, error) {
	const fresh, patience = 800 * time.Millisecond, 3 * time.Second
	own := sync.OnceValues(func() (any, error) {
		asked := time.Now()
		defer func() { time.AfterFunc(fresh-time.Since(asked), func() { t.polls.Delete(p) }) }()
		brief, cancel := context.WithTimeout(t.ctx, patience)
		defer cancel()
		return collect[T](brief, t, p.node, request)
	})
	first, _ := t.polls.LoadOrStore(p, own)
	items, err := first.(func() (any, error))()
	return items.([]T), err
}
