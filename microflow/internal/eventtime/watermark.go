package eventtime

import (
	"time"

	"github.com/microflow/microflow/microflow/internal/record"
)

// Witnesses is how many other records must bear out a jump in time.
const Witnesses = 2

// Watermark is the highest believable event time of a stream, less its lateness.
type Watermark struct {
	lateness, maxJump int64
	highest           int64
}

// NewWatermark returns the watermark of a stream that has had no record.
func NewWatermark(lateness, maxJump time.Duration) Watermark {
	return Watermark{int64(lateness), int64(maxJump), record.NoTime}
}

// At returns the watermark, which is record.NoTime until a time is believed.
func (w *Watermark) At() int64 {
	if w.highest == record.NoTime {
		return record.NoTime
	}
	return w.highest - w.lateness
}

// Doubts reports whether a time is so far ahead that it needs witnesses. The first always does.
func (w *Watermark) Doubts(t int64) bool { return t > w.highest+w.maxJump }

// Advance takes in a record's time. If the time is doubted, the watermark moves
// only as far as all the witnesses, its neighbours in the stream, agree.
func (w *Watermark) Advance(t int64, witnesses []int64) {
	if w.Doubts(t) {
		for _, other := range witnesses {
			t = min(t, other)
		}
	}
	w.highest = max(w.highest, t)
}
