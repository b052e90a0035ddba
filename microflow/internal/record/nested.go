package record

import (
	"iter"
	"strings"
)

// Member returns a member of an object, or by a name such as a.b, one further in.
func (v Value) Member(name string) (Value, bool) {
	for s, i := v.text, 1; v.kind == KindNested && s[0] == '{' && i < len(s)-1; {
		found, start, err := scanName(s, i)
		if err != nil {
			break
		}
		member, end, err := scanValue(s, start)
		if err != nil || found == name {
			return member, err == nil
		}
		if rest, inside := strings.CutPrefix(name, found+"."); inside {
			if inner, has := member.Member(rest); has {
				return inner, true
			}
		}
		i = end + 1
	}
	return Value{}, false
}

// Items returns those of a list, and nothing for any other value.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for s, i := v.text, 1; v.kind == KindNested && s[0] == '[' && i < len(s)-1; {
			item, end, err := scanValue(s, i)
			if err != nil || !yield(item) {
				return
			}
			i = end + 1
		}
	}
}

// IsObject reports whether v is one.
func (v Value) IsObject() bool { return v.kind == KindNested && v.text[0] == '{' }
