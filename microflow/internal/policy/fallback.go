package policy

import (
	"fmt"

	"github.com/microflow/microflow/microflow/internal/expression"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/settings"
)

// Fallback is the fields that are set in a record which has failed, to make it the result.
type Fallback struct {
	names  []string
	values []*expression.Expression
}

func checkFallback(n *settings.Node, in schema.Schema) (*Fallback, schema.Schema) {
	f := &Fallback{}
	if n.Kind == settings.Empty {
		n.FailWith("fallback: {}", "fallback needs the fields to set, or {} to pass the record on as it is")
	}
	for _, entry := range n.Entries() {
		value := expression.CheckValue(entry, in)
		f.names, f.values, in = append(f.names, entry.Name), append(f.values, value), in.With(entry.Name, value.Type)
	}
	return f, in
}

// New returns a function that is not safe for concurrent use. Its result shares texts with r.
func (f *Fallback) New() func(r *record.Record) (record.Record, error) {
	var fields []*record.Setter
	var values []*expression.Evaluator
	for i, name := range f.names {
		fields, values = append(fields, record.NewSetter(name)), append(values, f.values[i].New())
	}
	return func(r *record.Record) (out record.Record, err error) {
		out.CopyFields(r)
		for i, field := range fields {
			v, err := values[i].Eval(&out)
			if err != nil {
				return out, fmt.Errorf("its fallback fails too: %w", err)
			}
			field.Set(&out, v)
		}
		return out, out.CheckSize()
	}
}
