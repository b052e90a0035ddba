package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Native returns the value as nil, bool, int64, float64, string, []any or map[string]any, or where only that holds it, uint64.
func (v Value) Native() any {
	switch v.kind {
	case KindBool:
		return v.IsTrue()
	case KindInt:
		return v.Int()
	case KindFloat:
		if v.IsHuge() {
			if n, err := strconv.ParseUint(v.text, 10, 64); err == nil {
				return n
			}
		}
		return v.Float()
	case KindText:
		return v.text
	case KindNested:
		var nested any
		decoder := json.NewDecoder(strings.NewReader(v.text))
		decoder.UseNumber()
		_ = decoder.Decode(&nested) // it was validated when the Value was made
		return withNumbers(nested)
	default:
		return nil
	}
}

func withNumbers(x any) any {
	switch x := x.(type) {
	case json.Number:
		v, _ := ParseNumber(string(x))
		return v.Native()
	case []any:
		for i := range x {
			x[i] = withNumbers(x[i])
		}
	case map[string]any:
		for name := range x {
			x[name] = withNumbers(x[name])
		}
	}
	return x
}

// FromNative converts a Go value. A time becomes RFC 3339 text, a duration its
// seconds, and a map an object with its names sorted.
func FromNative(x any) (Value, error) { return fromNative(x, 0) }

func fromNative(x any, depth int) (Value, error) {
	switch x := x.(type) {
	case nil:
		return Value{}, nil
	case time.Time:
		return Text(x.Format(time.RFC3339Nano)), nil
	case time.Duration:
		return Float(float64(x) / float64(time.Second)), nil
	}
	switch r := reflect.ValueOf(x); {
	case r.CanFloat():
		if math.IsNaN(r.Float()) || math.IsInf(r.Float(), 0) {
			return Value{}, fmt.Errorf("the result is %v, not a finite number", x)
		}
		return Float(r.Float()), nil
	case r.CanInt():
		return Int(r.Int()), nil
	case r.CanUint():
		v, _ := ParseNumber(strconv.FormatUint(r.Uint(), 10))
		return v, nil
	case r.Kind() == reflect.Bool:
		return Bool(r.Bool()), nil
	case r.Kind() == reflect.String:
		return Text(r.String()), nil
	case depth >= maxDepth:
		return Value{}, errTooDeep
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		return fromList(r, depth+1)
	case r.Kind() == reflect.Map:
		return fromMap(r, depth+1)
	}
	return Value{}, fmt.Errorf("a record cannot hold a %T; use a number, text, boolean, list or map", x)
}

var errTooLarge = errors.New("the value is larger than a record may be")

func fromList(list reflect.Value, depth int) (Value, error) {
	text := []byte{'['}
	for i := range list.Len() {
		v, err := fromNative(list.Index(i).Interface(), depth)
		if err != nil {
			return Value{}, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		if text = v.AppendJSON(text); len(text) > MaxBytes {
			return Value{}, errTooLarge
		}
	}
	return Value{kind: KindNested, text: string(append(text, ']'))}, nil
}

func fromMap(m reflect.Value, depth int) (Value, error) {
	var members []string
	size := 0
	keys, err := SortedKeys(m)
	if err != nil {
		return Value{}, err
	}
	for _, key := range keys {
		v, err := fromNative(m.MapIndex(key).Interface(), depth)
		if err != nil {
			return Value{}, err
		}
		member := v.AppendJSON(append(Text(fmt.Sprint(key)).AppendJSON(nil), ':'))
		if size += len(member); size > MaxBytes {
			return Value{}, errTooLarge
		}
		members = append(members, string(member))
	}
	return Value{kind: KindNested, text: "{" + strings.Join(members, ",") + "}"}, nil
}

// SortedKeys returns a map's keys in an order that is the same on every run.
func SortedKeys(m reflect.Value) ([]reflect.Value, error) {
	keys := m.MapKeys()
	if slices.ContainsFunc(keys, func(key reflect.Value) bool { return !m.MapIndex(key).IsValid() }) {
		return nil, errors.New("an object has NaN for a name")
	}
	spell := func(key reflect.Value) string { return fmt.Sprintf("%v\x00%T", key, key.Interface()) }
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(spell(a), spell(b)) })
	return keys, nil
}
