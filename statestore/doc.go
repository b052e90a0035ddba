// Package statestore keeps keyed values and timers, and checkpoints them to a log.
//
// What is in use lives in memory as Go values. Past a budget, the rest goes to a
// temporary Pebble store. Nothing there outlives the process: only the
// checkpoints do, so a copy with an empty disk can restore.
//
// The package serves the microflow engine, and knows nothing of flows.
package statestore

import "hash/crc32"

// Groups is the number of key groups, the units in which state is divided among shards.
const Groups = 256

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Group returns the key group of a key.
func Group(key []byte) int {
	// A CRC alone spreads keys that differ in one digit unevenly.
	const golden = 2654435761
	return int(crc32.Checksum(key, castagnoli) * golden >> 24)
}
