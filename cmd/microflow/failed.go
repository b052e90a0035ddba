package main

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/cloud/api"
	"github.com/microflow/microflow/microflow"
)

func failedCommand() *cobra.Command {
	var cluster clusterFlags
	var dataDir, node string
	cmd := &cobra.Command{
		Use:   "failed FLOW [VERTEX]",
		Short: "List the records that have failed, to send them again",
		Long: "Prints, as JSON Lines, the failed records that no vertex has read. FLOW is a flow's file, or the name of a deployed flow.\n" +
			"Keep the lines that you want, mend their text if need be, and give them to run or deploy with --resend.",
		Example: "  microflow failed flow.yaml --data-dir data > failed.jsonl\n" +
			"  microflow run flow.yaml --data-dir data --resend failed.jsonl\n" +
			"  microflow failed factory score",
		Args: arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			args = append(args, "")
			// A flow's directory often has its name, which with a token at hand is taken for that of the deployed flow.
			_, absent := os.Stat(args[0])
			if _, noToken := cluster.token(); dataDir != "" || strings.ContainsAny(args[0], `./\`) || absent == nil && noToken != nil {
				return listFailedHere(args[0], args[1], dataDir)
			}
			query := url.Values{"vertex": {args[1]}}
			if node != "" {
				query.Set("node", node)
			}
			return cluster.operate(cmd.Context(), args, func(o operator, args []string) error {
				return o.printLines(api.Path("flows", args[0], "rejected")+"?"+query.Encode(), printItem)
			})
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "the `directory` that the flow's file was run with")
	cmd.Flags().StringVar(&node, "node", "", "ask this `node`, such as one that the deployed flow has left, and not those that have it")
	cluster.add(cmd)
	return cmd
}

func listFailedHere(path, vertex, dataDir string) error {
	flow, err := load(path)
	if err != nil {
		return err
	} else if vertex != "" && !slices.ContainsFunc(flow.Vertices(), func(v microflow.Vertex) bool { return v.Name == vertex }) {
		return fmt.Errorf("there is no vertex %q; microflow check lists them", vertex)
	}
	dir := cmp.Or(dataDir, filepath.Dir(flowFile(path)))
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("--data-dir: %w; give the directory that the flow has run with", err)
	} else if _, err := os.Stat(filepath.Join(dir, "rejected")); err != nil && dataDir == "" {
		say("no failed records are kept beside the flow; if it has run with --data-dir, give that here too")
	}
	return asFailure(microflow.ListFailed(os.Stdout, dir, flow.Name(), vertex, notify))
}

func addResendFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "resend", "", "also give the records in this `file` from microflow failed to their vertices again")
}

// resending takes an empty path for none.
func resending(flow *microflow.Flow, path string) (*microflow.Flow, error) {
	if path == "" {
		return flow, nil
	}
	return flow.Resending(path)
}
