package placement

import "slices"

// siblingOn reports whether another shard of the job's vertex is to be on a node.
func (j *job) siblingOn(n *node) bool {
	return j.whole != nil && slices.ContainsFunc(j.whole.shards, func(other *job) bool {
		return other != j && other.Vertex == j.Vertex && (other.moving == n || other.moving == nil && other.node == n)
	})
}

// crowds reports whether a move to a node would leave the job's vertex on fewer.
func (j *job) crowds(to *node) bool { return j.siblingOn(to) && !j.siblingOn(j.node) }

// apart returns the least loaded node that can take a shard and has no other of its vertex, or nil.
func (j *job) apart(from *pool) *node {
	if j.whole == nil {
		return nil
	}
	return from.lightest(j.needs, func(n *node) bool { return !j.refusedBy(n) && !j.siblingOn(n) })
}

// scatter gives a shard that shares its node with another a node of its own, however little that does for the load.
// Rebalancing never undoes this, so rounds still end.
func (p *plan) scatter(j *job) {
	if n := j.node; n != nil && n.State == Up && j.isMovable() && j.siblingOn(n) {
		if to := j.apart(p.pool(j, scope{}.at(n.Site).on(n.Log))); to != nil {
			p.settle(j, to, "it shared "+n.Name+" with another shard of "+j.Vertex+", and "+to.Name+" had none", nil)
		}
	}
}
