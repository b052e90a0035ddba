package refactor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/microflow/microflow/microflow"
)

// Write saves a plan in a directory: NAME.yaml for each micro-workflow, the
// topics' names in topics.txt, and the cut as cut.dot and cut.mmd.
//
// It replaces what an earlier cut of the same flow left there. If any other file
// is in the way, it writes nothing.
func Write(plan *microflow.Plan, dir string) error {
	// The first line is how a later cut knows a file as its own.
	stamp := "Written by microflow refactor from the flow " + plan.Flow + ". To change it, edit the flow and cut again.\n"
	var topics strings.Builder
	for _, topic := range plan.Topics {
		topics.WriteString(topic.Name + "\n")
	}
	files := map[string]string{
		topicList: topics.String(), "cut.dot": "// " + stamp + dot.draw(plan), "cut.mmd": "%% " + stamp + mermaid.draw(plan),
	}
	texts := make([][]byte, len(plan.Microflows))
	if err := inParallel(len(texts), func(i int) (err error) {
		texts[i], err = plan.File(plan.Microflows[i].Name, dir)
		return err
	}); err != nil {
		return err
	}
	for i, m := range plan.Microflows {
		files[m.Name+".yaml"] = "# " + stamp + string(texts[i])
	}

	stale, err := findStale(dir, files, stamp)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("%w; choose a directory that can be written", err)
	}
	for _, name := range stale {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	names := slices.Sorted(maps.Keys(files))
	return inParallel(len(names), func(i int) error { return os.WriteFile(filepath.Join(dir, names[i]), []byte(files[names[i]]), 0o666) })
}

// inParallel does n pieces of work on all cores, since a cut may have thousands of files.
func inParallel(n int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// topicList is bare names, for scripts. It has no stamp, and goes by that of cut.dot.
const topicList = "topics.txt"

// findStale returns the files of an earlier cut that the new one does not replace.
func findStale(dir string, files map[string]string, stamp string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; choose a directory that can be written", err)
	}
	var stale []string
	for _, entry := range entries {
		name, witness := entry.Name(), entry.Name()
		if name == topicList {
			witness = "cut.dot"
		}
		_, replaced := files[name]
		if !replaced && filepath.Ext(name) != ".yaml" {
			continue
		}
		switch ours := entry.Type().IsRegular() && hasStamp(filepath.Join(dir, witness), stamp); {
		case replaced && !ours:
			return nil, fmt.Errorf("%s exists and is not from a cut of this flow; move it, or choose another directory", filepath.Join(dir, name))
		case ours && !replaced:
			stale = append(stale, name)
		}
	}
	return stale, nil
}

func hasStamp(path, stamp string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len("// ")+len(stamp))))
	return strings.Contains(string(start), stamp)
}
