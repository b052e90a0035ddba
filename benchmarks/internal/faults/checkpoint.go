package faults

import (
	"bytes"
	"errors"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
)

// damageCheckpoint kills the gateway and spoils the latest checkpoint of the piece, or if that is elsewhere, of the source's.
func (s *sites) damageCheckpoint(f fault) {
	piece := f.piece
	if s.piece(piece).Node != gateway {
		piece = "read"
	}
	s.note("the latest checkpoint of %s is damaged", piece)
	s.running[gateway].Kill()
	s.b.Check(spoilLastChunk(filepath.Join(s.dataDir(gateway), "log"), flowName+".-state."+piece))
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
		return blocks.Error() // a piece with no state of its own has no chunks
	}
	block := bytes.Clone(blocks.Value())
	block[len(block)/2] ^= 1
	return db.Set(blocks.Key(), block, pebble.Sync)
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}
