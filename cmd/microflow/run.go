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
			"Their topics are temporary, unless --data-dir or --brokers keeps them; then the\n" +
			"same command resumes.",
		Example: "  microflow run flow.yaml\n" +
			"  microflow run flow.yaml --cut each --brokers 127.0.0.1:9092\n" +
			"  microflow run build/detect.yaml --brokers 127.0.0.1:9092",
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := kafka.apply(&options); err != nil {
				return err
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
	cmd.Flags().StringVar(&options.DataDir, "data-dir", "", "keep the embedded log and rejected records in this `directory`")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "empty the topics that this run writes, and start over")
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
		printReport(report, time.Since(start), err == nil)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return failure{errors.New("an output was closed by its reader, so the run ended early, and any other output is incomplete")}
	case errors.Is(err, microflow.ErrNeedsLog):
		return fmt.Errorf("%w; add --brokers HOST:PORT, or run the whole flow", err)
	}
	return failure{err}
}
