package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/microflow"
	"github.com/microflow/microflow/refactor"
)

func refactorCommand() *cobra.Command {
	var method, out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "refactor FILE",
		Short: "Cut a flow into micro-workflows",
		Long: "Cuts a flow and describes the cut. With --out it also writes NAME.yaml for each\n" +
			"micro-workflow, which runs by itself, and topics.txt, cut.dot and cut.mmd.",
		Example: "  microflow refactor flow.yaml --cut site --out build",
		Args:    oneFile,
		RunE: func(_ *cobra.Command, args []string) error {
			debug.SetGCPercent(400) // the command is brief, and nearly all that it allocates lives to its end
			flow, err := load(args[0])
			if err != nil {
				return err
			}
			if flow.IsMicroflow() {
				return fmt.Errorf("%s is one micro-workflow already; cut the flow %s that it came from", args[0], flow.Name())
			}
			plan, err := cut(flow, method, refactor.Level)
			if err != nil {
				return err
			}
			if out != "" {
				if err := refactor.Write(plan, out); err != nil {
					return failure{err}
				}
				defer say("wrote the micro-workflows, topics.txt, cut.dot and cut.mmd to %s", out)
			}
			if !asJSON {
				return printResult(refactor.Summary(plan))
			}
			return printJSON(plan)
		},
	}
	addCutFlag(cmd, &method, refactor.Level)
	cmd.Flags().StringVar(&out, "out", "", "write the files to this `directory`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the cut as JSON")
	return cmd
}

func addCutFlag(cmd *cobra.Command, method *string, fallback refactor.Method) {
	cmd.Flags().StringVar(method, "cut", "", fmt.Sprintf(
		"the `method`: given, site, level, each or none (default: given if the file has subflows, site if it has at, else %s)", fallback))
}

func cut(flow *microflow.Flow, method string, fallback refactor.Method) (*microflow.Plan, error) {
	return refactor.Cut(flow, cmp.Or(refactor.Method(method), refactor.Default(flow, fallback)))
}
