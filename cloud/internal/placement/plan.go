package placement

import (
	"cmp"
	"slices"
	"strings"
)

// job is a Work while it is being placed.
type job struct {
	*Work
	index int
	needs amount
	// home is where it was at the start. Only plan.assign changes node and second.
	home, node, second, moving *node
	// whole is a shard's micro-workflow, which lists it among its shards.
	whole  *job
	shards []*job
	// cause is why it has to leave its node.
	cause   string
	reason  string
	refused []Refusal
}

// held lists the nodes where it takes room, each once, padded with nil.
func (j *job) held() [3]*node {
	held := [3]*node{j.node}
	if j.Standby && j.second != j.node {
		held[1] = j.second
	}
	if j.moving != held[0] && j.moving != held[1] {
		held[2] = j.moving
	}
	return held
}

func (j *job) holds(n *node) bool {
	return n == j.node || n == j.moving || j.Standby && n == j.second
}

// plan is the state of one call.
type plan struct {
	nodes         []*node // by name, as are the lists in bySite and byLog
	byName        map[string]*node
	bySite, byLog map[string][]*node
	jobs          []job
	lowest        int // of all priorities
	// falls counts the jobs of one node that have another as their second.
	falls   map[[2]int]int
	changed bool

	// These are filled as they are needed, so a call with little to do is cheap.
	pools     map[poolKey]*pool
	universal map[string]bool // by operator: every node has it
	flowLogs  map[flowSite]string
	hopeless  map[claim]bool
}

func newPlan(nodes []Node, work []Work) *plan {
	p := &plan{
		byName: make(map[string]*node, len(nodes)), bySite: map[string][]*node{}, byLog: map[string][]*node{},
		jobs: make([]job, len(work)), falls: make(map[[2]int]int, len(work)),
		pools: map[poolKey]*pool{}, universal: map[string]bool{}, hopeless: map[claim]bool{},
	}
	for i := range nodes {
		p.nodes = append(p.nodes, &node{Node: &nodes[i], capacity: amountOf(nodes[i].Capacity)})
	}
	slices.SortFunc(p.nodes, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	for rank, n := range p.nodes {
		n.rank = rank
		p.byName[n.Name] = n
		p.bySite[n.Site] = append(p.bySite[n.Site], n)
		p.byLog[n.Log] = append(p.byLog[n.Log], n)
	}
	var whole *job
	for i := range work {
		w, j := &work[i], &p.jobs[i]
		*j = job{Work: w, index: i, needs: amountOf(w.Needs), home: p.named(w.Node), moving: p.named(w.Moving)}
		if w.Vertex == "" {
			whole = j
		} else {
			j.whole, whole.shards = whole, append(whole.shards, j)
		}
		if j.moving != nil {
			j.moving.add(j)
		}
		p.assign(j, j.home, p.named(w.Second))
		if i == 0 || w.Priority < p.lowest {
			p.lowest = w.Priority
		}
	}
	return p
}

// named returns nil only for the empty name.
func (p *plan) named(name string) *node {
	if name == "" {
		return nil
	}
	n := p.byName[name]
	if n == nil {
		n = &node{Node: &Node{Name: name, State: Lost}, rank: len(p.byName), unknown: true}
		p.byName[name] = n
	}
	return n
}

// queue orders the jobs by priority. Among equals, pinned work goes first because
// it has no other choice, and then work that was running.
func (p *plan) queue() []*job {
	turn := func(j *job) int {
		switch {
		case j.Pin != "":
			return 0
		case j.home != nil:
			return 1
		}
		return 2
	}
	queue := make([]*job, len(p.jobs))
	for i := range p.jobs {
		queue[i] = &p.jobs[i]
	}
	slices.SortFunc(queue, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), turn(a)-turn(b), a.index-b.index)
	})
	return queue
}

// assign puts a job on a node with a second, either of which may be nil, and keeps the accounts.
func (p *plan) assign(j *job, to, second *node) {
	if to == j.node && second == j.second {
		return
	}
	p.changed = true
	before := j.held()
	p.countSecond(j, -1)
	j.node, j.second = to, second
	p.countSecond(j, +1)
	for _, n := range before {
		if n != nil && !j.holds(n) {
			n.remove(j)
		}
	}
	for _, n := range j.held() {
		if n != nil && !slices.Contains(before[:], n) {
			n.add(j)
		}
	}
}

// move keeps the job's second if that still serves.
func (p *plan) move(j *job, to *node) {
	second := j.second
	if !j.canFallBack(to, second) {
		second = nil
	}
	p.assign(j, to, second)
}

func (p *plan) countSecond(j *job, change int) {
	if j.node != nil && j.second != nil {
		j.second.seconds += change
		p.falls[[2]int{j.node.rank, j.second.rank}] += change
	}
}

func (n *node) add(j *job) {
	n.jobs = append(n.jobs, j)
	n.account(j, +1)
}

func (n *node) remove(j *job) {
	i := slices.Index(n.jobs, j)
	n.jobs = slices.Delete(n.jobs, i, i+1)
	n.account(j, -1)
}
