package engine

import "github.com/microflow/microflow/microflow/internal/queue"

type timer struct {
	at  int64
	key string
}

// timers is a set that gives up its members in the order of their positions.
type timers struct {
	order   queue.Heap[timer]
	pending map[timer]struct{}
}

func (t *timers) set(wanted timer) {
	if t.pending == nil {
		t.pending = map[timer]struct{}{}
		t.order.Less = func(a, b *timer) bool { return a.at < b.at || a.at == b.at && a.key < b.key }
	}
	if _, set := t.pending[wanted]; !set {
		t.pending[wanted] = struct{}{}
		t.order.Push(wanted)
	}
}

func (t *timers) next() *timer { return t.order.Top() }

func (t *timers) pop() { delete(t.pending, t.order.Pop()) }
