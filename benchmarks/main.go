// Command benchmarks runs microflow's experiments, checks that their outputs
// are right, and prints a table for each. Run it from the repository:
//
//	go run ./benchmarks [-runs N] [windows] [cutter] [migration]
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
)

// experiment measures the binary, with its files in a scratch directory.
type experiment func(b bench) error

type bench struct {
	microflow, dir string
	runs, records  int
	// sizes are the megabytes of state to migrate, and brokers a Kafka to do it on, or empty.
	sizes, brokers string
}

func main() {
	runs := flag.Int("runs", 7, "how often to run each contender")
	records := flag.Int("records", 2_000_000, "the records of the windows experiment")
	sizes := flag.String("state", "1,100,1000", "the sizes of state of the migration experiment, in MB")
	brokers := flag.String("brokers", "", "the Kafka of the migration experiment (default: one from scripts/kafka)")
	flag.Parse()
	var err error
	if args := flag.Args(); len(args) == 3 && args[0] == "bare-loop" {
		err = bareLoop(args[1], args[2])
	} else if len(args) == 4 && args[0] == "piece" {
		err = runPiece(args[1], args[2], args[3] == "take-over")
	} else {
		err = runExperiments(args, bench{runs: max(1, *runs), records: max(1, *records), sizes: *sizes, brokers: *brokers})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func runExperiments(names []string, b bench) (err error) {
	experiments := map[string]experiment{"windows": windows, "cutter": cutter, "migration": migration}
	if len(names) == 0 {
		names = []string{"windows", "cutter"}
	}
	if b.dir, err = os.MkdirTemp("", "microflow-benchmarks-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.microflow = filepath.Join(b.dir, "microflow")
	if _, err := measure("go", "build", "-o", b.microflow, "github.com/microflow/microflow/cmd/microflow"); err != nil {
		return err
	}
	for _, name := range names {
		if experiments[name] == nil {
			return fmt.Errorf("there is no experiment %q; choose from windows, cutter, migration", name)
		}
		if err := experiments[name](b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
