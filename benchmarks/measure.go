package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// sample is one run of a whole process, start-up included.
type sample struct {
	wall, cpu time.Duration
	peakMB    float64
	output    []byte
}

func measure(command ...string) (sample, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	var messages bytes.Buffer
	cmd.Stderr = &messages
	start := time.Now()
	output, err := cmd.Output()
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &messages)
	}
	state := cmd.ProcessState
	return sample{time.Since(start), state.UserTime() + state.SystemTime(), peakMB(state), output}, nil
}

// spread returns the median, least and greatest of some figure of the samples.
func spread(samples []sample, figure func(sample) float64) (median, least, greatest float64) {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return values[len(values)/2], values[0], values[len(values)-1]
}

func wallSeconds(s sample) float64 { return s.wall.Seconds() }
