//go:build !linux

package main

import (
	"math"
	"os"
)

// peakMB is measured only on Linux.
func peakMB(*os.ProcessState) float64 { return math.NaN() }
