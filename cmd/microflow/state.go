package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/microflow"
)

// stateAction is the work of a subcommand of state. Its arguments are those after the flow.
type stateAction func(ctx context.Context, state *microflow.State, args []string) error

func stateCommand() *cobra.Command {
	var options microflow.Options
	var kafka kafkaFlags
	cmd := &cobra.Command{
		Use:   "state",
		Short: "List checkpoints; show, export, import or remove a flow's state",
		Example: "  microflow state list flow.yaml --data-dir data\n" +
			"  microflow state show flow.yaml minutes P1 --brokers 127.0.0.1:9092\n" +
			"  microflow state export flow.yaml backup.jsonl --data-dir data\n" +
			"  microflow state import flow.yaml backup.jsonl --brokers 127.0.0.1:9092",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("state takes list, show, export, import or remove, and then the flow's file; see microflow state --help")
		},
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	add := func(use, short string, least, most int, action stateAction) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: short, RunE: func(sub *cobra.Command, args []string) error {
			if len(args) < least || len(args) > most {
				return fmt.Errorf("write it as microflow state %s", use)
			} else if err := kafka.apply(&options); err != nil {
				return err
			}
			return withState(sub, options, args, action)
		}}
		sub.Flags().StringVar(&options.DataDir, "data-dir", "", "the `directory` of the embedded log")
		kafka.add(sub)
		cmd.AddCommand(sub)
		return sub
	}
	var asJSON bool
	add("list FLOW", "List the checkpoints that are kept", 1, 1, func(_ context.Context, state *microflow.State, _ []string) error {
		return listCheckpoints(state, asJSON)
	}).Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	add("show FLOW VERTEX [KEY]", "Print a vertex's state as JSON Lines, for one key or all", 2, 3, showState)
	add("export FLOW [FILE]", "Write the state of all vertices to a file, or to standard output", 1, 2, exportState)
	add("import FLOW [FILE]", "Make an export, from a file or standard input, the state that the next run starts from", 1, 2, importState).
		Flags().BoolVar(&options.DiscardState, "discard-state", false, "replace the state that the log has")
	add("remove FLOW", "Forget a flow that is not running, and empty its topics", 1, 1, func(ctx context.Context, state *microflow.State, _ []string) error {
		err := state.Remove(ctx)
		if err == nil {
			say("removed; the next run starts clean")
		}
		return err
	})
	return cmd
}

func withState(cmd *cobra.Command, options microflow.Options, args []string, action stateAction) error {
	if options.DataDir == "" && options.Brokers == nil {
		return errors.New("say where the state is, with --data-dir DIR or --brokers HOST:PORT")
	} else if _, err := os.Stat(options.DataDir); err != nil && options.Brokers == nil && cmd.Name() != "import" {
		return fmt.Errorf("--data-dir: %w; give the directory that the flow has run with", err)
	}
	flow, err := load(args[0])
	if err != nil {
		return err
	}
	options.Notify = func(message string) { say("%s", message) }
	state, err := flow.OpenState(cmd.Context(), options)
	if err == nil {
		err = cmp.Or(action(cmd.Context(), state, args[1:]), state.Close())
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

func listCheckpoints(state *microflow.State, asJSON bool) error {
	checkpoints, err := state.Checkpoints()
	if err != nil {
		return err
	} else if asJSON {
		return printJSON(checkpoints)
	}
	rows := [][]string{{"UNIT", "GENERATION", "CHECKPOINT", "TIME", "RECORDS", "SIZE", "OWNER"}}
	for _, c := range checkpoints {
		rows = append(rows, []string{
			c.Unit, strconv.Itoa(c.Generation), strconv.Itoa(c.Number), c.Time.Format(time.RFC3339), grouped(int64(c.Records)), briefSize(c.Bytes), cmp.Or(c.Owner, "-"),
		})
	}
	return printResult(align(rows))
}

func showState(ctx context.Context, state *microflow.State, args []string) error {
	if len(args) == 1 {
		return state.Show(ctx, os.Stdout, args[0])
	}
	return state.ShowKey(ctx, os.Stdout, args[0], args[1])
}

func exportState(ctx context.Context, state *microflow.State, args []string) error {
	if len(args) == 0 || args[0] == "-" {
		return state.Export(ctx, os.Stdout)
	}
	if earlier, err := os.Open(args[0]); err == nil {
		start, _ := io.ReadAll(io.LimitReader(earlier, 64))
		if earlier.Close(); len(start) > 0 && !bytes.HasPrefix(start, []byte(`{"microflow_state":`)) {
			return fmt.Errorf("%s exists and is not an export; move it, or choose another name", args[0])
		}
	}
	// An earlier export stays until the new one is whole.
	file, err := os.CreateTemp(filepath.Dir(args[0]), ".export-")
	if err != nil {
		return fmt.Errorf("%w; choose a path that can be written", err)
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(state.Export(ctx, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), args[0])
}

func importState(ctx context.Context, state *microflow.State, args []string) (err error) {
	in := os.Stdin
	if len(args) > 0 && args[0] != "-" {
		if in, err = os.Open(args[0]); err != nil {
			return err
		}
		defer in.Close()
	}
	keeps, err := state.Import(ctx, in)
	if err != nil {
		return fmt.Errorf("%s: %w", in.Name(), err)
	}
	say("imported; the next run %s", keeps)
	return nil
}
