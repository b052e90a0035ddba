// Command benchmarks runs microflow's experiments, checks that their outputs
// are right, and prints a table for each. Run it from the repository:
//
//	go run ./benchmarks [-runs N] [windows] [cutter]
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
}

func main() {
	runs := flag.Int("runs", 7, "how often to run each contender")
	records := flag.Int("records", 2_000_000, "the records of the windows experiment")
	flag.Parse()
	var err error
	if args := flag.Args(); len(args) == 3 && args[0] == "bare-loop" {
		err = bareLoop(args[1], args[2])
	} else {
		err = runExperiments(args, bench{runs: max(1, *runs), records: max(1, *records)})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func runExperiments(names []string, b bench) (err error) {
	experiments := map[string]experiment{"windows": windows, "cutter": cutter}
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
			return fmt.Errorf("there is no experiment %q; choose from windows, cutter", name)
		}
		if err := experiments[name](b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
