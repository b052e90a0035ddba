package microflow

import (
	"fmt"
	"slices"

	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/settings"
)

// Problem is a mistake in a flow file, or a warning about one. Its fields are
// File, Line, Message, Fix (the corrected line, or empty) and Warning.
type Problem = settings.Problem

// Problems is the error that Load returns for a file with mistakes.
type Problems = settings.Problems

// Flow is a checked flow. It is immutable.
type Flow struct{ model *flow.Flow }

// Load reads and checks a flow file, or the file of one micro-workflow. The
// flow may use the given operators besides those that are built in. One with the
// name of a built-in replaces it, so a release that adds operators breaks no program.
func Load(path string, operators ...Operator) (*Flow, error) {
	var specs []operator.Spec
	for _, added := range operators {
		if err := settings.CheckName("an operator", added.spec.Name); err != nil {
			return nil, err
		}
		if flow.IsVertexKey(added.spec.Name) || slices.ContainsFunc(specs, func(s operator.Spec) bool { return s.Name == added.spec.Name }) {
			return nil, fmt.Errorf("the name %q is taken; give the operator another", added.spec.Name)
		}
		specs = append(specs, added.spec)
	}
	for _, builtIn := range flow.Operators() {
		if !slices.ContainsFunc(operators, func(added Operator) bool { return added.spec.Name == builtIn.Name }) {
			specs = append(specs, builtIn)
		}
	}
	model, err := flow.Load(path, specs)
	if err != nil {
		return nil, err
	}
	return &Flow{model}, nil
}

// Name returns the flow's name.
func (f *Flow) Name() string { return f.model.Name }

// Warnings returns what is allowed in the file but probably not meant.
func (f *Flow) Warnings() Problems { return slices.Clone(f.model.Warnings) }

// IsMicroflow reports whether the file was that of one micro-workflow, which cannot be cut again.
func (f *Flow) IsMicroflow() bool { return f.model.Generated != nil }

// Vertex describes one vertex of a flow.
type Vertex struct {
	Name, Operator string
	// From lists the outputs that it reads, as VERTEX or VERTEX.OUTPUT.
	From []string
	// Key is its own key, or the one that it inherits.
	Key []string
	// Site is its at, or else that of its neighbours. It may be empty.
	Site string
}

// Vertices returns the vertices, each after those that it reads.
func (f *Flow) Vertices() []Vertex {
	vertices := make([]Vertex, len(f.model.Vertices))
	for i, v := range f.model.Vertices {
		vertices[i] = Vertex{Name: v.Name, Operator: v.Operator, Key: slices.Clone(v.Key), Site: v.Site}
		for _, ref := range v.From {
			vertices[i].From = append(vertices[i].From, ref.String())
		}
	}
	return vertices
}

// Subflow is one part of a cut. Its fields are Name and Vertices.
type Subflow = flow.Subflow

// Subflows returns the cut that the file gives, or nil.
func (f *Flow) Subflows() []Subflow {
	subflows := slices.Clone(f.model.Subflows)
	for i := range subflows {
		subflows[i].Vertices = slices.Clone(subflows[i].Vertices)
	}
	return subflows
}
