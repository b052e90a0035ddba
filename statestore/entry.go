package statestore

// entry is one key of a table, in memory.
type entry struct {
	table *Table
	key   string
	// value is nil for a key that is deleted here and not yet on disk.
	value      any
	prev, next *entry
	// epoch is that of the last change, or 0 if the disk has the value.
	epoch uint64
	size  int
	uses  uint32
	// onDisk says that the disk may have the key, and used that it was since eviction last passed it.
	onDisk, used bool
}

// list is a ring of entries through a head of its own.
type list struct{ head entry }

func newList() *list {
	l := &list{}
	l.head.prev, l.head.next = &l.head, &l.head
	return l
}

func (l *list) oldest() *entry {
	if l.head.next == &l.head {
		return nil
	}
	return l.head.next
}

// push moves an entry to the end of the list.
func (l *list) push(e *entry) {
	e.unlink()
	e.prev, e.next = l.head.prev, &l.head
	e.prev.next, e.next.prev = e, e
}

func (e *entry) unlink() {
	if e.prev != nil {
		e.prev.next, e.next.prev = e.next, e.prev
		e.prev, e.next = nil, nil
	}
}
