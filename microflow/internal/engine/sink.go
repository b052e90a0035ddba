package engine

import (
	"fmt"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

// sink is the processor of a vertex that writes records out.
type sink struct {
	operator.Sink
	name     string
	piece    *piece
	refusals *refusals
	// resumes says that it has a place from an earlier run.
	resumes bool
}

func (s *sink) Process(_ operator.Context, r *record.Record) error {
	if s.piece.err == nil {
		if err := s.Write(r); err != nil {
			return err
		}
		s.piece.leave(r)
	}
	return nil
}

func (s *sink) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q cannot write: %w", s.name, err)
}
