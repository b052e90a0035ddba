package builtin

import (
	"math"

	"github.com/microflow/microflow/microflow/internal/operator"

	"github.com/microflow/microflow/microflow/internal/record"
)

// summary holds what the aggregates of one argument need, over one pane or several.
type summary struct {
	// numbers counts the numbers, and truths the values that are true.
	numbers, truths int64
	// Integers are summed apart from floats, exactly, until they overflow.
	intSum   int64
	floatSum float64
	inexact  bool
	// mean and squares are Welford's: the sum of squares would cancel.
	mean, squares float64
	min, max      record.Value
	first, last   reading
}

type reading struct {
	value record.Value
	time  int64
}

func (s *summary) code(c *operator.Coder) {
	c.Int("numbers", &s.numbers)
	c.Int("truths", &s.truths)
	c.Int("int_sum", &s.intSum)
	c.Float("float_sum", &s.floatSum)
	c.Bool("inexact", &s.inexact)
	c.Float("mean", &s.mean)
	c.Float("squares", &s.squares)
	c.Value("min", &s.min)
	c.Value("max", &s.max)
	c.Value("first", &s.first.value)
	c.Int("first_time", &s.first.time)
	c.Value("last", &s.last.value)
	c.Int("last_time", &s.last.time)
}

// needs says which parts of a summary some aggregate reads.
type needs struct{ numbers, spread, extremes, ends bool }

func (n *needs) include(function string) {
	n.numbers = n.numbers || function != "first" && function != "last"
	n.spread = n.spread || function == "stddev"
	n.extremes = n.extremes || function == "min" || function == "max"
	n.ends = n.ends || function == "first" || function == "last"
}

func (s *summary) add(v record.Value, at int64, n needs) {
	if v.IsNumber() {
		x := v.Float()
		if v.Kind() == record.KindInt {
			s.addInt(v.Int())
		} else {
			v = record.Float(x) // parsed once, and without the bytes of its batch
			s.floatSum, s.inexact = s.floatSum+x, true
		}
		s.numbers++
		if n.spread {
			delta := x - s.mean
			s.mean += delta / float64(s.numbers)
			s.squares += float64(delta * (x - s.mean))
		}
		if n.extremes {
			s.extend(v, v)
		}
	} else if v.IsTrue() {
		s.truths++
	}
	if n.ends && !v.IsNull() {
		r := reading{v.Clone(), at}
		s.stretch(r, r)
	}
}

// merge adds the summary of a later pane.
func (s *summary) merge(o *summary) {
	if o.numbers > 0 {
		total, delta := float64(s.numbers+o.numbers), o.mean-s.mean
		share := float64(o.numbers) / total
		s.squares += o.squares + float64(float64(s.numbers)*share*delta*delta)
		s.mean += float64(delta * share)
		s.numbers += o.numbers
		s.floatSum, s.inexact = s.floatSum+o.floatSum, s.inexact || o.inexact
		s.addInt(o.intSum)
	}
	s.truths += o.truths
	if !o.min.IsNull() {
		s.extend(o.min, o.max)
	}
	if !o.first.value.IsNull() {
		s.stretch(o.first, o.last)
	}
}

func (s *summary) addInt(n int64) {
	if sum := s.intSum + n; (sum > s.intSum) == (n > 0) {
		s.intSum = sum
	} else {
		s.floatSum, s.inexact = s.floatSum+float64(n), true
	}
}

func (s *summary) extend(low, high record.Value) {
	if s.min.IsNull() || record.CompareNumbers(low, s.min) < 0 {
		s.min = low
	}
	if s.max.IsNull() || record.CompareNumbers(high, s.max) > 0 {
		s.max = high
	}
}

// stretch updates first and last, by event time and then by arrival. A number
// displaces any other value, so that a stray "Bad" among readings is skipped.
func (s *summary) stretch(first, last reading) {
	switch held, offered := s.first.value.IsNumber(), first.value.IsNumber(); {
	case s.first.value.IsNull() || offered && !held:
		s.first, s.last = first, last
	case offered == held:
		if first.time < s.first.time {
			s.first = first
		}
		if last.time >= s.last.time {
			s.last = last
		}
	}
}

func (s *summary) result(function string) record.Value {
	switch sum := s.floatSum + float64(s.intSum); {
	case function == "count":
		return record.Int(s.numbers + s.truths)
	case function == "first":
		return s.first.value
	case function == "last":
		return s.last.value
	case function == "min":
		return s.min
	case function == "max":
		return s.max
	case function == "sum" && s.numbers > 0 && !s.inexact:
		return record.Int(s.intSum)
	case function == "sum" && s.numbers > 0:
		return record.Float(sum)
	case function == "avg" && s.numbers > 0:
		return record.Float(sum / float64(s.numbers))
	case function == "stddev" && s.numbers > 1:
		return record.Float(math.Sqrt(s.squares / float64(s.numbers-1)))
	}
	return record.Value{}
}
