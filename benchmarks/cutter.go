package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
)

// cutter times refactor, from reading the file to printing the cut, on graphs of two sizes.
func cutter(b bench) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "cutter: median seconds of %d runs\n", b.runs)
	fmt.Fprintln(table, "GRAPH\tCUT\t1,000 VERTICES\t10,000 VERTICES\tRATIO")
	for _, c := range []struct {
		graph, cut string
		width      int
		write      bool
	}{{"layers of 100", "level", 100, false}, {"layers of 100", "level", 100, true}, {"chain", "each", 1, false}, {"chain", "each", 1, true}} {
		var seconds []float64
		for _, vertices := range []int{1000, 10_000} {
			flow := filepath.Join(b.dir, "large.yaml")
			if err := os.WriteFile(flow, layeredFlow(vertices, c.width), 0o666); err != nil {
				return err
			}
			var samples []sample
			for run := range b.runs {
				command := []string{b.microflow, "refactor", flow, "--cut", c.cut, "--json"}
				if c.write {
					command = append(command, "--out", filepath.Join(b.dir, fmt.Sprint("cut-", c.cut, vertices, "-", run)))
				}
				s, err := measure(command...)
				if err != nil {
					return err
				}
				if pieces := bytes.Count(s.output, []byte(`"consumer"`)); pieces != vertices/c.width {
					return fmt.Errorf("%d micro-workflows, not %d", pieces, vertices/c.width)
				}
				s.output = nil
				samples = append(samples, s)
			}
			median, _, _ := spread(samples, wallSeconds)
			seconds = append(seconds, median)
		}
		if c.write {
			c.cut += ", with --out"
		}
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%.1f\n", c.graph, c.cut, seconds[0], seconds[1], seconds[1]/seconds[0])
	}
	return table.Flush()
}

// layeredFlow has sources in its first layer and sinks in its last. Each other
// vertex reads two of the layer before, or one in a chain.
func layeredFlow(vertices, width int) []byte {
	text := []byte("name: large\nvertices:\n")
	for i := range vertices {
		text = fmt.Appendf(text, "  v%d:\n", i)
		switch {
		case i < width:
			text = append(text, "    simulate:\n      sensors: 2\n"...)
			continue
		case width == 1:
			text = fmt.Appendf(text, "    from: v%d\n", i-1)
		default:
			text = fmt.Appendf(text, "    from: [v%d, v%d]\n", i-width, i-width-i%width+(i+1)%width)
		}
		switch {
		case i >= vertices-width:
			text = fmt.Appendf(text, "    write_file:\n      path: out/%d.jsonl\n", i)
		case i%2 == 0:
			text = fmt.Appendf(text, "    filter: sensor_1 < %d\n", i)
		default:
			text = fmt.Appendf(text, "    map:\n      scaled: sensor_2 * %d\n", i)
		}
	}
	return text
}
