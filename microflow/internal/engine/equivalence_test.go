package engine_test

import (
	"context"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/microflow/microflow/microflow/internal/engine"
	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/log/embedded"
	"github.com/microflow/microflow/microflow/internal/log/kafka"
	"github.com/microflow/microflow/microflow/internal/log/logtest"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/stream"
)

// TestMain fixes the seed, which -rapid.seed overrides; -rapid.checks sets the number of flows.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "150"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestAnyCutWritesTheUncutBytes(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(r *rapid.T) {
		store, err := embedded.OpenScratch()
		must(r, err)
		defer store.Close()
		checkEquivalence(r, t.TempDir(), store, seen)
	})
	t.Logf("flows with each feature: %v", seen)
	for _, feature := range []string{
		"fork", "merge", "chained windows", "several sources", "pieces that feed each other", "out-of-order input", "late records", "failed records",
		"window", "map", "filter", "unpivot", "switch", "change", "anomaly", "cluster", "select", "errors", "generated files", "resumed",
	} {
		if seen[feature] == 0 {
			t.Errorf("no flow had %s", feature)
		}
	}
}

func TestAnyCutWritesTheUncutBytesOnKafka(t *testing.T) {
	store, err := kafka.Open(t.Context(), kafka.Config{Brokers: logtest.Brokers(t)})
	must(t, err)
	defer store.Close()
	checks := flag.Lookup("rapid.checks").Value
	defer func(all string) { must(t, checks.Set(all)) }(checks.String())
	must(t, checks.Set(strconv.Itoa(max(1, checks.(flag.Getter).Get().(int)/15))))
	rapid.Check(t, func(r *rapid.T) { checkEquivalence(r, t.TempDir(), store, map[string]int{}) })
}

func checkEquivalence(t *rapid.T, dir string, store log.Log, seen map[string]int) {
	f := drawFlow(t)
	f.files["flow.yaml"] = "name: " + logtest.UniqueName() + "\nvertices:\n" + f.vertices.String()
	t.Log(f.vertices.String())
	whole := load(t, dir, f.files)

	report, err := engine.Run(t.Context(), cut(t, whole, nil), engine.Config{})
	must(t, err)
	want := takeOutputs(t, dir)
	f.features["late records"], f.features["failed records"] = report.Microflows[0].Late > 0, report.Microflows[0].Failed > 0

	pieces := cut(t, whole, f.drawCut())
	f.features["pieces that feed each other"] = feedEachOther(pieces)
	for _, piece := range pieces {
		for _, topic := range piece.Writes {
			if topic.Marks == flow.MarksAll && f.number("thinned", 0, 4) == 4 {
				topic.Marks = flow.MarksThinned
			}
		}
	}
	if f.features["generated files"] = rapid.Bool().Draw(t, "generated files"); f.features["generated files"] {
		pieces = throughFiles(t, pieces, filepath.Join(dir, "build"))
	}
	config := engine.Config{
		Log: &unreliableLog{Log: store, repeatEvery: int64(f.number("repeat every", 1, 20))}, Kept: true, Shared: true,
		BatchSize:   rapid.SampledFrom([]int{1, 2, 3, 7, 64, 512}).Draw(t, "batch size"),
		MergeMemory: rapid.SampledFrom([]int{0, 1, 4000}).Draw(t, "merge memory"),
	}
	if f.features["resumed"] = f.number("crash", 0, 2) == 2; f.features["resumed"] {
		crashing := config
		crashing.Log = &unreliableLog{Log: store, repeatEvery: 7, crashAt: int64(f.number("crash at", 1, 40))}
		if _, err := engine.Run(t.Context(), pieces, crashing); !errors.Is(err, errCrash) {
			must(t, err)
		}
		config.BatchSize = f.number("batch size on resuming", 1, 100)
	}
	_, err = engine.Run(t.Context(), pieces, config)
	must(t, err)

	got := takeOutputs(t, dir)
	if !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		t.Fatalf("the cut flow wrote %v, and the uncut %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
	for name := range want {
		if got[name] != want[name] {
			t.Fatalf("%s differs; cut:\n%s\nuncut:\n%s", name, got[name], want[name])
		}
	}
	checkPositionsRise(t, store, pieces)
	for feature, present := range f.features {
		if present {
			seen[feature]++
		}
	}
}

func throughFiles(t *rapid.T, pieces []*flow.Microflow, dir string) []*flow.Microflow {
	must(t, os.MkdirAll(dir, 0o777))
	var loaded []*flow.Microflow
	for _, piece := range pieces {
		text, err := piece.File(dir)
		must(t, err)
		loaded = append(loaded, load(t, dir, map[string]string{"flow.yaml": string(text)}).Generated)
	}
	return loaded
}

// takeOutputs reads and removes the sinks' files and the rejected records.
func takeOutputs(t *rapid.T, dir string) map[string]string {
	outputs := map[string]string{}
	for _, pattern := range []string{"out/*", "rejected/*", "build/rejected/*"} {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, errors.Join(err, os.Remove(path)))
			outputs[filepath.Base(path)] = string(text)
		}
	}
	return outputs
}

func feedEachOther(pieces []*flow.Microflow) bool {
	feeds := func(a, b *flow.Microflow) bool {
		return slices.ContainsFunc(a.Writes, func(topic *flow.Topic) bool { return slices.Contains(b.Reads, topic) })
	}
	return slices.ContainsFunc(pieces, func(a *flow.Microflow) bool {
		return slices.ContainsFunc(pieces, func(b *flow.Microflow) bool { return feeds(a, b) && feeds(b, a) })
	})
}

// checkPositionsRise also checks that no record breaks the promise of a mark before it.
func checkPositionsRise(t *rapid.T, store log.Log, pieces []*flow.Microflow) {
	for _, piece := range pieces {
		for _, topic := range piece.Writes {
			reader, err := stream.NewReader(t.Context(), stream.Topic{Log: store, Name: topic.Name, Fingerprint: topic.Fingerprint})
			must(t, err)
			var last *record.Position
			for mark := record.Start(); !mark.IsEnd(); mark, _ = reader.Mark() {
				batch := record.Batch{Limit: 1}
				must(t, reader.Read(t.Context(), &batch))
				for _, item := range batch.Items {
					if last != nil && last.Compare(&item.Position) >= 0 || mark.Excludes(&item.Root) {
						t.Fatalf("%s: %+v follows %+v and the mark %+v", topic.Name, item.Position, last, mark)
					}
					last = &item.Position
				}
			}
			must(t, reader.Close())
		}
	}
}

var errCrash = errors.New("the test crashed the log")

// unreliableLog repeats some appends, as a retry or a second copy would, and can fail for good.
type unreliableLog struct {
	log.Log
	repeatEvery, crashAt int64
	appends              atomic.Int64
}

func (l *unreliableLog) Append(ctx context.Context, topic string, entries []log.Entry) error {
	ctx = context.WithoutCancel(ctx) // the handle outlives a crashed run
	n := l.appends.Add(1)
	if l.crashAt > 0 && n >= l.crashAt {
		return errCrash
	}
	err := l.Log.Append(ctx, topic, entries)
	if n%l.repeatEvery == 0 {
		err = errors.Join(err, l.Log.Append(ctx, topic, entries[:(len(entries)+1)/2]))
	}
	return err
}
