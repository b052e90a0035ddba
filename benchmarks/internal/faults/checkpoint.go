package faults

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"

	"github.com/microflow/microflow/cloud/api"
)

// stateTopics are those of the pieces that have state, and can be at the edge. That of add is one of its shards'.
var stateTopics = map[string]string{"read": "-state.read", "show": "-state.show", "smooth": "-state.smooth", "add": "sums.-state-2#0"}

// awaitFallbacks returns once each unit has two checkpoints. One that has just come from another log has only one, and no defence.
func (s *sites) awaitFallbacks() {
	s.await(func() string {
		var checkpoints []struct{ Unit string }
		what, counts := trouble(s.call(http.MethodGet, api.Path("flows", flowName, "checkpoints"), nil, &checkpoints)), map[string]int{}
		for _, c := range checkpoints {
			counts[c.Unit]++
		}
		for unit, count := range counts {
			what += unless(count > 1, "%s has only one checkpoint; ", unit)
		}
		return what
	})
}

// damageCheckpoint kills the gateway and spoils the piece's latest checkpoint, or if that has none there, the source's.
func (s *sites) damageCheckpoint(f fault) {
	piece := f.piece
	if stateTopics[piece] == "" || s.origin != gateway || s.piece(piece).Node != gateway {
		piece = "read"
	}
	s.note("the latest checkpoint of %s is damaged", piece)
	s.running[gateway].Kill()
	s.b.Check(spoilLastChunk(filepath.Join(s.dataDir(gateway), "log"), flowName+"."+stateTopics[piece]))
	s.start(gateway)
}

// spoilLastChunk flips a bit in a topic of an embedded log, as docs/formats.md describes that. It goes through Pebble,
// whose own checksums thus hold: damage below those makes the whole log unreadable, and is a dead disk.
func spoilLastChunk(dir, topic string) (err error) {
	db, err := pebble.Open(dir, &pebble.Options{ErrorIfNotExists: true, Logger: quiet{pebble.DefaultLogger}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	blocks, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte("block/" + topic + "/"), UpperBound: []byte("block/" + topic + "0")})
	if err != nil {
		return err
	}
	defer blocks.Close()
	if !blocks.Last() {
		return errors.Join(fmt.Errorf("%s has no chunk to damage", topic), blocks.Error())
	}
	block := bytes.Clone(blocks.Value())
	block[len(block)/2] ^= 1
	return db.Set(blocks.Key(), block, pebble.Sync)
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}
