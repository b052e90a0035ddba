package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/microflow/microflow/microflow/internal/control"
	"github.com/microflow/microflow/microflow/internal/log"
)

// keeper is the shell around control.Decide for one unit. It waits for the log, so that the piece never has to.
type keeper struct {
	unit
	crew   *crew
	status status
	// piece is nil until the unit is restored.
	piece *piece
	self  control.Self
	// flowing says that the piece takes all its input, and saver is set once it is checkpointed.
	flowing bool
	saver   *saver
	watch   handoverWatch
	// fenced has the times at which it had to restore though it owned the unit.
	fenced     []time.Time
	rejections []Rejection
}

func newKeeper(c *crew, u unit) *keeper {
	k := &keeper{unit: u, crew: c, self: control.Self{Mode: c.mode, Effects: u.hasEffects()}}
	k.status.reset(u.layout.Reads)
	if c.control != nil {
		k.self.ID = c.control.ID
	}
	return k
}

// view is what the control topic says of the unit.
type view struct {
	*control.Unit
	origin *control.Generation
	// drain is set while the generation drains.
	drain *control.Drain
	// superseded says that the next generation has begun.
	superseded  bool
	dead, heard map[string]bool
	changed     <-chan struct{}
}

var errStartedOver = errors.New("the flow has been started over or removed by another process; start this one again")

func (k *keeper) look() (v view, err error) {
	client := k.crew.control
	v.changed = client.View(func(f *control.Flow) {
		g := f.Current
		if g == nil || g.ID != k.crew.generation {
			if v.superseded = g != nil && g.Changed || k.self.Mode == control.Relief; !v.superseded {
				err = errStartedOver
			}
			return
		}
		v.Unit, v.origin, v.dead, v.heard = g.Units[k.name].Clone(), g.Origin, map[string]bool{}, map[string]bool{}
		for _, id := range append(slices.Collect(maps.Keys(v.Followers)), v.Owner, v.Giver) {
			v.dead[id], v.heard[id] = client.Dead(id), client.Heard(id)
		}
		if f.Next != nil {
			v.drain = g.Drain(v.Unit)
		}
	})
	return v, err
}

func (k *keeper) send(ctx context.Context, m control.Message) error {
	m.Generation, m.Unit = k.crew.generation, k.name
	return k.crew.control.Send(ctx, m)
}

// owns returns log.ErrFenced unless the control topic, read to its end, has this copy as the owner.
func (k *keeper) owns(ctx context.Context) error {
	if k.crew.control == nil {
		return nil
	}
	if err := k.send(ctx, control.Message{Kind: control.Alive}); err != nil {
		return err
	}
	if v, err := k.look(); err != nil || v.superseded || v.Owner != k.self.ID {
		return log.ErrFenced
	}
	return nil
}

// run returns once the unit has finished or been handed over.
func (k *keeper) run() (err error) {
	defer func() {
		err = cmp.Or(err, k.drop())
		k.status.retire()
		k.crew.restored.arrive(k.name)
		k.crew.level.arrive(k.name)
	}()
	if k.crew.control == nil {
		return k.runAlone()
	}
	for done := false; !done && k.crew.ctx.Err() == nil; {
		v, err := k.look()
		if err != nil {
			return err
		} else if v.superseded {
			k.leave("has drained, and leaves the flow to its next generation")
			return nil
		}
		if done, err = k.turn(&v); err != nil {
			if err = k.recoverFrom(err); err != nil {
				return err
			}
		}
	}
	return nil
}

// runAlone runs a unit of which no other copy and no checkpoint can exist.
func (k *keeper) runAlone() error {
	v := view{Unit: &control.Unit{}}
	for _, step := range []func(*view) error{k.restore, k.lead, k.start} {
		if err := step(&v); err != nil {
			return k.unlessStopped(err)
		}
	}
	select {
	case <-k.piece.finished:
		return k.piece.call(func() {})
	case <-k.piece.ctx.Done():
		return context.Cause(k.piece.ctx)
	}
}

func (k *keeper) unlessStopped(err error) error {
	if k.crew.stop.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// turn takes one step, or waits for a reason to.
func (k *keeper) turn(v *view) (done bool, err error) {
	owner, stopping := v.Owner == k.self.ID, k.crew.stop.Err() != nil
	if stopping && (!owner || !k.self.Led) {
		return true, k.send(k.crew.ctx, control.Message{Kind: control.Release})
	}
	if k.self.Mode == control.Relief && v.drain != nil && v.drain.AtRest && !owner && !k.self.Led {
		k.wait(v)
		return false, nil
	}
	for id, follower := range v.Followers {
		if owner && (stopping || v.drain != nil) { // a hand-over would only hold that up
			follower.Asks = false
			v.Followers[id] = follower
		}
	}
	if err := k.attend(v); err != nil {
		return false, err
	}
	if k.saver != nil && owner && v.Settled && k.piece.isFinished() {
		if err := k.saver.finish(); err != nil {
			return false, err
		}
		return true, k.send(k.crew.ctx, control.Message{Kind: control.Release})
	}
	k.self.Dead, k.self.Heard = func(id string) bool { return v.dead[id] }, func(id string) bool { return v.heard[id] }
	step := control.Decide(v.Unit, k.self)
	if step.Send != "" {
		return false, k.speak(step, v)
	}
	return k.act(step, v)
}

// attend brings the piece, and what the keeper knows of it, up to the view.
func (k *keeper) attend(v *view) error {
	p, owner := k.piece, v.Owner == k.self.ID
	if p == nil {
		return nil
	} else if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	if v.drain != nil {
		p.drain.Store(v.drain)
		p.stopLive()
	}
	// The first owner writes nothing until it has said so, or else the next would take its files for unwritten.
	if owner && k.self.Led && v.Begun && !k.flowing {
		if err := k.start(v); err != nil {
			return err
		}
	}
	if owner && k.flowing && v.Settled && k.saver == nil {
		k.saver = startSaver(k)
	}
	return k.keepUp(v)
}

func (k *keeper) speak(step control.Step, v *view) (err error) {
	m := control.Message{Kind: step.Send, Other: step.Other}
	switch step.Send {
	case control.Revoke:
		k.tell(carriesOn)
	case control.Claim:
		if m.Epoch = v.Epoch; k.self.Restored {
			k.tell("takes over, since its owner has died or left")
		}
	case control.Follow:
		m.Eager = k.self.Mode == control.TakeOver
		k.tell("follows " + control.Describe(v.Owner))
	case control.Grant:
		m.Position, err = k.durablePosition()
		k.watch.granted = time.Now()
		k.crew.control.View(func(f *control.Flow) {
			if f.Current != nil && f.Current.ID == k.crew.generation {
				k.watch.wanted = f.Current.Wanted(step.Other, k.self.ID)
			}
		})
	case control.Confirm:
		if v.Giver != "" {
			_, err = k.durablePosition() // the giver leaves only once this copy is seen to get through
			defer k.tell("has taken over from " + control.Describe(v.Giver))
		}
	default:
	}
	if err != nil {
		return err
	}
	return k.send(k.crew.ctx, m)
}

func (k *keeper) act(step control.Step, v *view) (done bool, err error) {
	other := control.Describe(step.Other)
	switch step.Action {
	case control.Restore:
		if k.piece != nil {
			return false, k.drop()
		}
		return false, k.unlessStopped(k.restore(v))
	case control.Lead:
		return false, k.unlessStopped(k.lead(v))
	case control.Pause, control.Resume:
		k.self.Paused = step.Action == control.Pause
		return false, k.piece.call(func() { k.piece.flowing = !k.self.Paused })
	case control.Leave:
		return k.linger(step.Other)
	case control.Yield:
		if k.self.Mode == control.Relief {
			return true, nil
		}
		return true, fatal{fmt.Errorf("%s has been claimed by %s, which took this copy for dead; no result is affected", k.name, other)}
	case control.Refuse:
		return true, fatal{fmt.Errorf("%s is running as %s; to move it here, add --take-over, or to wait for it to fail, --standby", k.name, other)}
	case control.GiveUp:
		err := fmt.Errorf("%s cannot catch up with %s, which carries on; give this copy more CPU, or stop that one first", k.name, other)
		return true, fatal{cmp.Or(k.send(k.crew.ctx, control.Message{Kind: control.Release}), err)}
	default:
		k.wait(v)
		return false, nil
	}
}

func (k *keeper) wait(v *view) {
	var news, failed, finished, stop <-chan struct{}
	if p := k.piece; p != nil {
		if news, failed = p.news, p.ctx.Done(); !p.isFinished() || k.saver != nil && v.Owner == k.self.ID && v.Settled {
			finished = p.finished
		}
	}
	if k.crew.stop.Err() == nil || v.Owner != k.self.ID || !k.self.Led {
		stop = k.crew.stop.Done()
	}
	select {
	case <-v.changed:
	case <-news:
	case <-failed:
	case <-finished:
	case <-stop:
	case <-k.crew.ctx.Done():
	case <-k.watch.alarm(v):
	}
}

func (k *keeper) tell(news string) {
	if k.self.Mode != control.Relief {
		k.crew.Notify(k.name + " " + news)
	}
}

func (k *keeper) leave(news string) {
	k.crew.relieved.Store(true)
	k.tell(news)
}

// fatal marks an error that no later view can excuse.
type fatal struct{ error }

// recoverFrom returns nil if an error came only from this copy being out of date.
func (k *keeper) recoverFrom(cause error) error {
	const patience, mostRestores = 2 * time.Second, 5
	ctx, cancel := context.WithTimeout(k.crew.ctx, patience)
	defer cancel()
	if errors.As(cause, &fatal{}) || k.send(ctx, control.Message{Kind: control.Alive}) != nil {
		return cause
	}
	v, err := k.look()
	if err != nil || v.superseded {
		return err
	}
	_, follows := v.Followers[k.self.ID]
	switch led, inCharge := k.self.Led, v.Owner == k.self.ID || v.Giver == k.self.ID; {
	case !inCharge && (led || !follows) || v.Giver == k.self.ID && errors.Is(cause, log.ErrFenced):
		err = k.drop()
		k.self.Led = led
		return err
	case !errors.Is(cause, log.ErrFenced):
		return cause
	}
	// A successor that failed, or a stale copy, has claimed a sink or a journal.
	k.fenced = append(slices.DeleteFunc(k.fenced, func(at time.Time) bool { return time.Since(at) > time.Minute }), time.Now())
	if len(k.fenced) > mostRestores {
		return fmt.Errorf("%w, again and again; see whether a flow of the same name runs on another log", cause)
	}
	k.tell(fmt.Sprintf("starts again from its checkpoint (%v)", cause))
	return cmp.Or(k.drop(), k.send(k.crew.ctx, control.Message{Kind: control.Claim, Epoch: v.Epoch}))
}

// drop closes the piece, if there is one.
func (k *keeper) drop() error {
	p := k.piece
	if p == nil {
		return nil
	}
	err := p.close()
	k.rejections = nil
	for _, file := range p.unread {
		if file.Count > 0 && k.self.Led {
			k.rejections = append(k.rejections, file.Rejection)
		}
	}
	k.piece, k.saver, k.flowing, k.watch = nil, nil, false, handoverWatch{}
	k.self.Restored, k.self.Led, k.self.Paused, k.self.Level, k.self.Overdue = false, false, false, false, false
	k.status.reset(k.layout.Reads)
	return err
}
