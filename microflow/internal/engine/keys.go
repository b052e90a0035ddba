package engine

import (
	"github.com/microflow/microflow/microflow/internal/flow"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

// keyer makes the key that a record's state is kept under.
type keyer struct {
	fields   []record.Field
	identify func(*record.Record) (record.Value, error)
}

func newKeyer(v *flow.Vertex) keyer {
	k := keyer{fields: record.Fields(v.Key)}
	if v.NewIdentifier != nil {
		k.identify = v.NewIdentifier()
	}
	return k
}

func (k *keyer) append(dst []byte, r *record.Record) ([]byte, error) {
	dst, err := record.AppendKey(dst, k.fields, r)
	if err != nil || k.identify == nil {
		return dst, err
	}
	identity, err := k.identify(r)
	if len(k.fields) > 0 {
		dst = append(dst, ',')
	}
	return identity.AppendJSON(dst), err
}

// lease is how long a key's state is kept. It goes by the watermark, which no device's clock can mislead.
type lease struct {
	// timer is the one that is set for it, if held is; a key that is busy does not set one for each record.
	held         bool
	until, timer int64
}

var leaseType = operator.Coded(func(l *lease, c *operator.Coder) {
	c.Bool("held", &l.held)
	c.Int("until", &l.until)
	c.Int("timer", &l.timer)
})

func (v *vertex) renew(r *record.Record) {
	now := r.Root.At
	if now == record.NoTime { // the first records of a live source
		now = r.Time
	}
	if now == record.NoTime {
		return
	}
	l := v.idle.Get(v.key).(*lease)
	if l.until = now + int64(v.Expire) + 1; !l.held || l.until < l.timer {
		l.held, l.timer = true, l.until
		v.SetTimer(l.timer)
	}
}

// expire drops the current key's state if the timer is its lease's, and that has run out.
func (v *vertex) expire(at int64) {
	switch l := v.idle.Get(v.key).(*lease); {
	case !l.held:
		v.idle.Delete(v.key)
	case l.timer != at:
	case l.until > at:
		l.timer = l.until
		v.SetTimer(l.timer)
	default:
		if last, has := v.processor.(operator.Expirer); has {
			last.Expire(v, at)
		}
		v.idle.Delete(v.key)
		v.Forget()
	}
}
