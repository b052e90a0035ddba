package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
)

const flowName, taskName, sinkTopic = "week", "weigh", "weighed"

// The micro-workflows, by where they may be. Those at the edge cannot move.
var (
	roaming = []string{"smooth", "weigh", "add"}
	inCloud = []string{"store", "publish"}
	atEdge  = []string{"read", "show"}
)

// homes are where they start: records go up the line after smooth, and sums come down it.
var homes = map[string]string{"smooth": gateway, "weigh": "cloud-1", "add": "cloud-2", "store": "cloud-1", "publish": "cloud-2"}

// flowText takes its ends, which the uncut run has other ones of.
func flowText(source, cloudFile, edgeFile, kafkaSink string) string {
	return fmt.Sprintf(`name: %s
vertices:
  in: {at: edge, %s}
  readings: {from: in, at: edge, key: sensor, filter: n >= 0}
  means: {from: readings, rolling: {count: 20, fields: {mean: avg(v)}}}
  weighed: {from: means, task: {command: [%s], into: weight}}
  sums: {from: weighed, key: sensor, parallel: 2, window: {size: 1s, fields: {total: sum(weight), last: max(n)}}}
  cloud_file: {from: weighed, at: cloud, write_file: {path: '%s'}}
  edge_file: {from: sums, at: edge, write_file: {path: '%s'}}
  topic: {from: weighed, at: cloud, %s}
subflows: {read: [in, readings], smooth: [means], weigh: [weighed], add: [sums], store: [cloud_file], show: [edge_file], publish: [topic]}
`, flowName, source, taskName, cloudFile, edgeFile, kafkaSink)
}

// weigh is the task's program.
func weigh([]string) error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		var r struct{ V, Mean float64 }
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return err
		}
		fmt.Println(int(100 * (r.V - r.Mean)))
	}
	return lines.Err()
}
