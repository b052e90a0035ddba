// Command migration moves a micro-workflow from process to process on a real Kafka, and compares
// the longest gap in its output with that of an undisturbed stretch of the same length.
// Run it from the repository:
//
//	go run ./benchmarks/migration [-runs N] [-state MB,…] [-brokers HOST:PORT]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
)

type bench struct {
	dir, sizes, brokers string
	runs                int
}

func main() {
	var b bench
	flag.IntVar(&b.runs, "runs", 5, "how often to move each")
	flag.StringVar(&b.sizes, "state", "1,100,1000", "the sizes of state, in MB")
	flag.StringVar(&b.brokers, "brokers", "", "the Kafka to use (default: one from scripts/kafka)")
	flag.Parse()
	var err error
	if args := flag.Args(); len(args) == 4 && args[0] == "piece" {
		err = runPiece(args[1], args[2], args[3] == "take-over")
	} else {
		err = b.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "migration:", err)
		os.Exit(1)
	}
}

func (b bench) run() (err error) {
	if b.dir, err = os.MkdirTemp("", "microflow-benchmarks-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.runs = max(1, b.runs); b.brokers == "" {
		const port = "19392"
		if said, err := exec.Command("scripts/kafka", "start", port).CombinedOutput(); err != nil {
			return fmt.Errorf("scripts/kafka: %w\n%s", err, said)
		}
		defer func() { err = errors.Join(err, exec.Command("scripts/kafka", "stop", port).Run()) }()
		b.brokers = "127.0.0.1:" + port
	}
	return migration(b)
}
