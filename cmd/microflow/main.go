// Command microflow checks a flow, cuts it into micro-workflows, and runs them in one process or across sites.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/microflow"
	"github.com/microflow/microflow/refactor"
)

// The exit statuses besides 0.
const (
	statusFailed = 1
	statusUsage  = 2
)

// failure marks an error met while doing the work. Any other is wrong usage or an invalid flow.
type failure struct{ error }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "microflow",
		Short: "Stream processing across a plant and a cloud",
		Long: "microflow cuts one flow into micro-workflows joined by topics, and runs them.\n" +
			"However it is cut, the results are those of the uncut flow.",
		Example: "  microflow init pump\n  microflow run pump/flow.yaml\n  microflow demo",
		Version: thisBuild().String(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Write a flow:", initCommand(), checkCommand(), testCommand(), importCommand(), schemaCommand())
	group("Cut and run it:", profileCommand(), refactorCommand(), packageCommand(), runCommand(), replicateCommand(), stateCommand(), healthCommand())
	group("Run a cluster:", demoCommand(), coordinatorCommand(), nodeCommand(), tokenCommand())
	group("Operate a cluster:", deployCommand(), statusCommand(), migrateCommand(), drainCommand(), logsCommand(), tailCommand(), removeCommand())
	group("Deal with records that fail:", failedCommand(), suspendedCommand(), resumeCommand())
	root.AddCommand(versionCommand())
	addCompletion(root)
	shareExamples(root)
	return root
}

func main() {
	var problems microflow.Problems
	switch err := rootCommand().Execute(); {
	case err == nil:
	case errors.As(err, &problems):
		printProblems(problems)
		os.Exit(statusUsage)
	case errors.As(err, &failure{}):
		say("microflow: %v", err)
		os.Exit(statusFailed)
	default:
		say("microflow: %v", err)
		os.Exit(statusUsage)
	}
}

// say writes a message to standard error.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}

// printable is for messages that quote users' data, whose control characters must not reach a terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return unicode.ReplacementChar
		}
		return c
	}, text)
}

// untilInterrupted returns a context that ends with the first Ctrl-C or SIGTERM. The second ends the process.
func untilInterrupted(ctx context.Context, notify func(string)) (_ context.Context, release func()) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	quiet := context.AfterFunc(ctx, func() {
		stop()
		notify("stopping; press Ctrl-C again to quit at once")
	})
	return ctx, func() {
		quiet()
		stop()
	}
}

// arguments checks their number.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("write it as %s %s", cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}

func printProblems(problems microflow.Problems) {
	for _, problem := range problems {
		say("%s", problem)
	}
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one file, as in %s flow.yaml", cmd.Name(), cmd.CommandPath())
	}
	return nil
}

// load reads a flow, which may be given by its directory, and prints its warnings.
func load(path string) (*microflow.Flow, error) { return loadWith(path, "", refactor.ImportOptions{}) }

func loadWith(path, files string, importing refactor.ImportOptions) (*microflow.Flow, error) {
	flow, warnings, err := refactor.Load(flowFile(path), files, importing)
	printProblems(warnings)
	return flow, err
}

func flowFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, "flow.yaml")
	}
	return path
}

// printResult writes to standard output.
func printResult(text string) error {
	if _, err := io.WriteString(os.Stdout, text); err != nil {
		return failure{err}
	}
	return nil
}

func printJSON(value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return failure{err}
	}
	return printResult(string(text) + "\n")
}

// align lays out rows of cells in columns.
func align(rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder takes everything
	return out.String()
}
