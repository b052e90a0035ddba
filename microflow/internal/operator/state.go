package operator

// State holds a value for each key. It is the only place where a processor may
// keep anything from one record to the next. The zero State is empty.
type State[T any] struct {
	values map[string]*T
}

// Get returns the current key's value, which starts as the zero T.
func (s *State[T]) Get(c Context) *T {
	value, ok := s.values[string(c.Key())]
	if !ok {
		if s.values == nil {
			s.values = map[string]*T{}
		}
		value = new(T)
		s.values[string(c.Key())] = value
	}
	return value
}

// Delete forgets the current key.
func (s *State[T]) Delete(c Context) { delete(s.values, string(c.Key())) }
