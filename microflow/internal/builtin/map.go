package builtin

import (
	"github.com/microflow/microflow/microflow/internal/expression"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

var mapSpec = operator.Spec{
	Name: "map",
	Doc: "Sets each field that it names to an [expression](expressions.md), in order, each seeing those before it. " +
		"It keeps the other fields. A new field goes at the end.",
	Example: operator.Example{
		Vertex: "map:\n  watts: amps * volts\n  level: 'watts > 250 ? \"high\" : \"low\"'",
		Input:  "amps,volts\n1.5,230\n0.5,230\n",
	},
	Build: buildMap,
}

func buildMap(s *operator.Setup) operator.Definition {
	entries, out := s.Settings.Entries(), s.Input
	if len(entries) == 0 {
		s.Settings.Failf("map sets no field; add lines such as watts: amps * volts below it")
		out = out.Unknown()
	}
	values := make([]*expression.Expression, len(entries))
	for i, entry := range entries {
		values[i] = expression.CheckValue(entry, out)
		out = out.With(entry.Name, values[i].Type)
	}
	return operator.Definition{
		Outputs: operator.MainOutput(out),
		NewProcessor: func() operator.Processor {
			m := &mapper{}
			for i, entry := range entries {
				m.steps = append(m.steps, assignment{record.NewSetter(entry.Name), values[i].New()})
			}
			return m
		},
	}
}

type assignment struct {
	field *record.Setter
	value *expression.Evaluator
}

type mapper struct {
	steps []assignment
	out   record.Record
}

func (m *mapper) Process(c operator.Context, r *record.Record) error {
	m.out.CopyFields(r)
	for _, step := range m.steps {
		v, err := step.value.Eval(&m.out)
		if err != nil {
			return err
		}
		step.field.Set(&m.out, v)
	}
	c.Emit(0, &m.out)
	return nil
}
