package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/microflow/microflow/microflow/internal/stream"
)

const (
	progressEvery = 250 * time.Millisecond
	// stopPatience bounds how long a stop waits for topics to be read and stored.
	stopPatience = 10 * time.Second
)

var errStopTimedOut = fmt.Errorf("stopped after %v with records still on their way; on Kafka or with a data directory, the same command resumes", stopPatience)

// supervise reports progress, trims a log that is not kept, and sees a stop through.
func (r *run) supervise(done, stop <-chan struct{}, stopTopics func()) {
	progress := time.NewTicker(progressEvery)
	defer progress.Stop()
	var look, giveUp <-chan time.Time
	for {
		select {
		case <-done:
			return
		case <-progress.C:
			if r.config.Progress != nil {
				r.config.Progress(r.stats())
			}
			if !r.config.Kept {
				r.trim()
			}
		case <-stop:
			stop, look, giveUp = nil, time.Tick(5*time.Millisecond), time.After(stopPatience)
		case <-look:
			if r.drained() {
				look = nil
				stopTopics()
			}
		case <-giveUp:
			r.abort(errStopTimedOut)
		}
	}
}

// drained reports whether the sources have stopped and every topic written
// here has been read here.
//
// The pieces are looked at one after another, which is sound. A topic's content
// is final once all its sources have stopped and all the topics that lead to it
// have been read. So if any record is under way, the most upstream topic that
// is not fully read is final, and shows its reader behind.
func (r *run) drained() bool {
	type reading struct {
		topic    string
		progress stream.Progress
	}
	var readings []reading
	written, settled := map[string]stream.Progress{}, true
	for _, p := range r.pieces {
		p.status.mu.Lock()
		settled = settled && p.status.settled
		maps.Copy(written, p.status.written)
		for topic, progress := range p.status.read {
			readings = append(readings, reading{topic, progress})
		}
		p.status.mu.Unlock()
	}
	return settled && !slices.ContainsFunc(readings, func(read reading) bool {
		goal, local := written[read.topic]
		return local && !read.progress.Reaches(goal)
	})
}

// trim drops what every reader has read. Only a log that no later run will replay allows that.
func (r *run) trim() {
	// Each trim leaves a marker in the store, so a slow topic is not trimmed at every chance.
	const worthwhile = 1000
	slowest := map[string]int64{}
	for _, p := range r.pieces {
		p.status.mu.Lock()
		for topic, offset := range p.status.offsets {
			if least, seen := slowest[topic]; !seen || offset < least {
				slowest[topic] = offset
			}
		}
		p.status.mu.Unlock()
	}
	for topic, offset := range slowest {
		first, _, err := r.config.Log.Bounds(r.ctx, topic)
		if err == nil && offset-first >= worthwhile {
			err = r.config.Log.Trim(r.ctx, topic, offset)
		}
		if err != nil {
			r.abort(fmt.Errorf("topic %s: %w", topic, err))
		}
	}
}
