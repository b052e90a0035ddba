package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/microflow"
	"github.com/microflow/microflow/refactor"
)

func runCommand() *cobra.Command {
	var method string
	var options microflow.Options
	var kafka kafkaFlags
	cmd := &cobra.Command{
		Use:   "run FLOW",
		Short: "Cut and run a flow, or run one micro-workflow's file",
		Long: "Runs a flow's micro-workflows in this process until the input ends or Ctrl-C.\n" +
			"With --data-dir or --brokers it keeps checkpoints, and the same command resumes.\n" +
			"If the flow or its cut has changed, the vertices keep what state they can.",
		Example: "  microflow run flow.yaml\n" +
			"  microflow run flow.yaml --cut each --brokers 127.0.0.1:9092\n" +
			"  microflow run build/detect.yaml --brokers 127.0.0.1:9092\n" +
			"  microflow run build/detect.yaml --brokers 127.0.0.1:9092 --take-over",
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch err := kafka.apply(&options); {
			case err != nil:
				return err
			case options.CheckpointEvery < time.Millisecond:
				return errors.New("--checkpoint-every must be at least 1ms")
			case options.Standby && options.TakeOver || options.Fresh && (options.Standby || options.TakeOver):
				return errors.New("give only one of --fresh, --take-over and --standby")
			case options.Ephemeral && (options.DataDir != "" || options.Brokers != nil):
				return errors.New("--ephemeral is for a run that keeps nothing; remove it, or --data-dir and --brokers")
			}
			flow, err := load(args[0])
			if err != nil {
				return err
			}
			plan, err := cut(flow, method, refactor.None)
			if err != nil {
				return err
			}
			return run(cmd.Context(), plan, options)
		},
	}
	addCutFlag(cmd, &method, refactor.None)
	flags := cmd.Flags()
	flags.StringVar(&options.DataDir, "data-dir", "", "keep the embedded log, spilled state and rejected records in this `directory`")
	flags.BoolVar(&options.Ephemeral, "ephemeral", false, "acknowledge MQTT and HTTP messages although nothing is kept")
	flags.BoolVar(&options.Fresh, "fresh", false, "drop the flow's state, and start over")
	flags.BoolVar(&options.DiscardState, "discard-state", false, "let a change of the flow drop the state that it cannot keep")
	flags.BoolVar(&options.TakeOver, "take-over", false, "catch up with the copy that is running, and relieve it")
	flags.BoolVar(&options.Standby, "standby", false, "keep up with the copy that is running, and take over if it dies or stops")
	flags.IntSliceVar(&options.Shards, "shard", nil, "run only these `numbers` of the vertices with parallel; all other vertices go with 0")
	flags.Var(size{&options.StateMemory, "256MB"}, "state-memory", "keep about this much state in memory, and the rest on disk")
	flags.Var(size{&options.BacklogLimit, "1GB"}, "backlog-limit", "make sources wait while a topic or a merge has this much unread")
	flags.Var(size{&options.RestoreRate, ""}, "restore-rate", "read at most this much of a checkpoint in a second")
	flags.DurationVar(&options.CheckpointEvery, "checkpoint-every", time.Second, "the `time` between checkpoints, such as 500ms or 10s")
	kafka.add(cmd)
	return cmd
}

func run(ctx context.Context, plan *microflow.Plan, options microflow.Options) error {
	screen := newScreen()
	options.Stdout, options.Progress, options.Notify = screen, screen.showProgress, screen.notify

	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	defer context.AfterFunc(ctx, func() {
		release()
		screen.notify("stopping; press Ctrl-C again to quit at once")
	})()
	// A reader that has had enough, such as head, must not kill the run before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)

	start := time.Now()
	report, err := plan.Run(ctx, options)
	screen.clear()
	if report != nil {
		printReport(report, time.Since(start), err == nil, options.DataDir != "" || options.Brokers != nil)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return failure{errors.New("an output was closed by its reader, so the run ended early, and any other output is incomplete")}
	case errors.Is(err, microflow.ErrNeedsBrokers):
		return fmt.Errorf("%w; add --brokers HOST:PORT", err)
	case errors.Is(err, microflow.ErrNeedsStorage):
		return fmt.Errorf("%w; add --data-dir DIR or --brokers HOST:PORT, or to try it out, --ephemeral", err)
	case errors.Is(err, microflow.ErrNeedsLog):
		return fmt.Errorf("%w; add --brokers HOST:PORT, or run the whole flow", err)
	}
	return failure{err}
}
