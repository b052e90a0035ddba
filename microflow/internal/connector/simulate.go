package connector

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/microflow/microflow/microflow/internal/eventtime"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/settings"
)

var simulateSpec = operator.Spec{
	Name: "simulate",
	Role: operator.RoleSource,
	Doc: "Generates rows of `time` and one reading for each sensor, to four decimals. The same settings always give the same rows.\n\n" +
		"A sensor has `mean` (default 0), `noise` (its standard deviation, default 1), and may swing by `amplitude` over a `period`. " +
		"A fault has `sensor`, `at` (the time since `start`), `kind`, and may have `for` (its length) and `repeat` (the time from one start to the next):\n\n" +
		"| `kind` | Effect | Default `for` |\n|---|---|---|\n" +
		"| `spike` | Adds `size`. | one reading |\n" +
		"| `step` | Adds `size`. | to the end |\n" +
		"| `drift` | Adds `size` for every second so far. | to the end |\n" +
		"| `stuck` | Repeats the reading at its start. | to the end |\n" +
		"| `dropout` | Gives null. | to the end |",
	Settings: []operator.Setting{
		{Name: "sensors", Doc: "A number of sensors, named `sensor_1` and so on, or lines of the form `name: {mean: 20, noise: 0.5}`."},
		{Name: "every", Default: "`1s`", Doc: "The event time between rows."},
		{Name: "duration", Default: "for ever", Doc: "The event time to cover."},
		{Name: "start", Default: "`2026-01-01T00:00:00Z`", Doc: "The first row's time."},
		{Name: "seed", Default: "1", Doc: "Chooses the noise."},
		{Name: "faults", Default: "none", Doc: "A list of faults."},
		rateSetting,
	},
	Example: operator.Example{
		Vertex: "simulate:\n  duration: 3s\n  sensors:\n    bar: {mean: 2, noise: 0.1}\n  faults:\n    - {sensor: bar, at: 1s, kind: spike, size: 5}",
	},
	Build: buildSimulate,
}

const maxSensors = 10_000

func buildSimulate(s *operator.Setup) operator.Definition {
	n := s.Settings
	plant := simulation{every: int64(n.Get("every").Duration(time.Second, time.Microsecond))}
	parser := eventtime.Parser{Zone: time.UTC}
	var err error
	if plant.start, err = parser.Parse(record.Text(n.Get("start").String("2026-01-01T00:00:00Z"))); err != nil {
		n.Get("start").Failf("start must be a time such as 2026-01-01T00:00:00Z")
	}
	plant.end = record.MaxTime
	if duration := n.Get("duration").Duration(0, time.Microsecond); duration > 0 {
		plant.end = min(plant.end, plant.start+int64(duration))
	}

	seed := n.Get("seed").Int(1, math.MinInt64, math.MaxInt64)
	out := schema.Schema{TimeField: "time", Fields: []schema.Field{{Name: "time", Type: schema.Text}}}
	plant.sensors = checkSensors(n.Require("sensors", "8"))
	for i := range plant.sensors {
		plant.sensors[i].seed = sensorSeed(seed, plant.sensors[i].name)
		out.Fields = append(out.Fields, schema.Field{Name: plant.sensors[i].name, Type: schema.Number})
	}
	out.Known = len(plant.sensors) > 0
	for _, item := range n.Get("faults").Elements() {
		plant.addFault(item, out.Names()[1:])
	}
	return operator.Definition{
		Outputs: operator.MainOutput(out), Rate: n.Get("rate").Positive(0),
		Meaning: fmt.Sprint(plant.start, plant.every),
		OpenSource: func(_ context.Context, env operator.Environment) (operator.Source, error) {
			source := &simulator{simulation: plant, row: record.Record{Shape: record.NewShape(out.Names()...)}}
			_, err := env.Place("", &source.place)
			return source, err
		},
	}
}

func checkSensors(n *settings.Node) []sensor {
	var sensors []sensor
	if n.Kind != settings.Map {
		for i := range n.Int(0, 1, maxSensors) {
			sensors = append(sensors, sensor{name: fmt.Sprintf("sensor_%d", i+1), noise: 1})
		}
		return sensors
	}
	if len(n.Items) == 0 || len(n.Items) > maxSensors {
		n.Failf("sensors must name from 1 to %d sensors", maxSensors)
		return nil
	}
	for _, entry := range n.Items {
		entry.Allow("mean", "noise", "amplitude", "period")
		if entry.Name == "time" {
			entry.Failf("every row has a field named time; give the sensor another name")
		}
		s := sensor{name: entry.Name, mean: entry.Get("mean").Float(0), noise: entry.Get("noise").NonNegative(1)}
		if entry.Get("amplitude").Exists() || entry.Get("period").Exists() {
			s.amplitude = entry.Require("amplitude", "1").Float(0)
			s.period = int64(entry.Require("period", "1m").Duration(0, time.Microsecond))
		}
		sensors = append(sensors, s)
	}
	return sensors
}

func (plant *simulation) addFault(n *settings.Node, names []string) {
	n.Allow("sensor", "at", "kind", "size", "for", "repeat")
	f := fault{
		kind: n.Require("kind", "spike").Choice("", "spike", "step", "drift", "stuck", "dropout"),
		at:   int64(n.Require("at", "10s").Duration(0, 0)), repeat: int64(n.Get("repeat").Duration(0, time.Microsecond)),
	}
	length := time.Duration(math.MaxInt64)
	switch f.kind {
	case "spike":
		length = time.Duration(plant.every)
		fallthrough
	case "step", "drift":
		f.size = n.Require("size", "10").Float(0)
	}
	f.length = int64(n.Get("for").Duration(length, time.Microsecond))
	if len(names) > 0 {
		if i := slices.Index(names, n.Require("sensor", names[0]).Choice("", names...)); i >= 0 {
			plant.sensors[i].faults = append(plant.sensors[i].faults, f)
		}
	}
}
