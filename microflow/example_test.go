package microflow_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/microflow/microflow/microflow"
)

// This adds an operator that keeps a running total for each key, and runs a
// flow with it, cut in two.
func Example() {
	type settings struct{ Field string }
	total := microflow.NewOperator("total", func(s settings, sum *float64, in microflow.Record, emit func(microflow.Record)) error {
		x, ok := in.Float(s.Field)
		if !ok {
			return fmt.Errorf("%s is not a number", s.Field)
		}
		*sum += x
		emit(in.With("total", *sum))
		return nil
	})

	flow, err := microflow.Load("testdata/totals.yaml", total)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := flow.Cut(flow.Subflows()...)
	if err != nil {
		log.Fatal(err)
	}
	report, err := plan.Run(context.Background(), microflow.Options{Stdin: strings.NewReader("pump,litres\nP1,2\nP2,10\nP1,3.5\n")})
	if err != nil {
		log.Fatal(err)
	}
	for _, stats := range report.Microflows {
		fmt.Println(stats.Name, stats.In, stats.Out)
	}
	// Output:
	// {"pump":"P1","litres":2,"total":2.0}
	// {"pump":"P2","litres":10,"total":10.0}
	// {"pump":"P1","litres":3.5,"total":5.5}
	// sense 3 3
	// count 3 3
}
