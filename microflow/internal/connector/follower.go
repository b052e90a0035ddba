package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/queue"
	"github.com/microflow/microflow/microflow/internal/record"
)

const (
	// pollEvery is how often open files are looked at, and scanEvery the directory and the others.
	pollEvery, scanEvery = 50 * time.Millisecond, 500 * time.Millisecond
	// maxOpenFiles is how many stay open while they wait.
	maxOpenFiles = 128
)

// follower merges the files of a read_file with follow, by their watermarks. Which of
// them had rows at hand depends on the timing, so it is a live source.
type follower struct {
	*fileInput
	ctx context.Context
	env operator.Environment

	known map[string]*followed
	// ready has the files with a head, and resting the others.
	ready   queue.Heap[*followed]
	resting []*followed
	scanned time.Time
	missed  bool
	root    record.Root
}

func (in *fileInput) openFollower(ctx context.Context, env operator.Environment) (operator.Source, error) {
	s := &follower{fileInput: in, ctx: ctx, env: env, known: map[string]*followed{}, root: nextRoot(env.After)}
	s.ready.Less = func(a, b **followed) bool { return (*a).head.Root.Compare(&(*b).head.Root) < 0 }
	return s, nil
}

func (s *follower) Read(b *operator.Reading) error {
	for s.ctx.Err() == nil {
		if err := s.poll(); err != nil {
			return err
		}
		if err := s.fill(b); err != nil || len(b.Items) > 0 {
			return err
		}
		select {
		case <-time.After(pollEvery):
		case <-s.ctx.Done():
		}
	}
	return s.ctx.Err()
}

// scan adds the files that have appeared.
func (s *follower) scan() error {
	files, err := s.files()
	if errors.Is(err, errNoFile) {
		if !s.missed && len(s.known) == 0 {
			s.env.Notify(fmt.Sprintf("%q waits for its input (%v)", s.vertex, err))
		}
		s.missed, err = true, nil
	}
	paths := map[string]bool{}
	for _, f := range files {
		paths[f.path] = true
	}
	for _, found := range files {
		// What a rotation has renamed has been read under its first name.
		stem := strings.TrimRight(strings.TrimSuffix(found.path, ".gz"), "0123456789._-")
		if s.known[found.name] != nil || stem != found.path && paths[stem] && isRotationOf(filepath.Base(found.path), filepath.Base(stem)) {
			continue
		}
		f := &followed{part: part{file: found, in: s.fileInput, floor: record.NoTime}, home: found.path, notify: s.env.Notify}
		f.place.Past = s.watermark.Past
		if _, err := s.env.Place(found.name, &f.place); err != nil {
			return err
		}
		s.known[found.name], s.resting = f, append(s.resting, f)
	}
	return err
}

// poll moves the resting files that have a row among those that are ready.
func (s *follower) poll() (err error) {
	scans := time.Since(s.scanned) >= scanEvery || len(s.known) <= 1
	if scans {
		s.scanned, err = time.Now(), s.scan()
	}
	// Those that were written last stay open.
	slices.SortStableFunc(s.resting, func(a, b *followed) int { return cmp.Compare(b.place.Modified, a.place.Modified) })
	open := 0
	s.resting = slices.DeleteFunc(s.resting, func(f *followed) bool {
		if err != nil || f.reader == nil && (!scans || f.stamp == stampOf(f.home)) {
			return false
		}
		wasOpen, stamp := f.reader != nil, ""
		if !wasOpen {
			stamp = stampOf(f.home)
		}
		err, f.stamp = f.peek(s.ctx), stamp
		if f.hasHead {
			s.ready.Push(f)
		} else if f.reader != nil {
			open++
		}
		removed := scans && time.Since(f.heard) > time.Minute && stampOf(f.home) == "" // an open file would keep its space
		if f.hasHead && len(s.ready.Items) > maxOpenFiles && !wasOpen || !f.hasHead && (open > maxOpenFiles || removed) {
			f.park()
		}
		return f.hasHead
	})
	return err
}

// fill passes on the heads, earliest first. A file that has just had rows holds the watermark back until it is idle.
func (s *follower) fill(b *operator.Reading) (err error) {
	held, moved := int64(math.MaxInt64), map[*followed]bool{}
	hold := func(f *followed) {
		// What was written long ago is no sign of more to come.
		if time.Since(f.heard) < s.idle && time.Since(time.Unix(0, f.place.Modified)) < s.idle {
			held = min(held, f.watermark.At())
		}
	}
	for _, f := range s.resting {
		hold(f)
	}
	for top := s.ready.Top(); top != nil && !b.Full() && err == nil; top = s.ready.Top() {
		f := *top
		s.root.At = max(s.root.At, min(held, f.head.Root.At))
		f.head.Root = s.root
		b.Add(f.head, f.failed)
		s.root.Number++
		f.hasHead, f.passed, f.stamp, moved[f] = false, f.place, "", true
		if err = f.peek(s.ctx); f.hasHead {
			s.ready.Sink()
		} else {
			s.resting = append(s.resting, s.ready.Pop())
			if hold(f); len(s.resting) > maxOpenFiles && len(s.ready.Items) > 0 {
				f.park()
			}
		}
	}
	for f := range moved {
		b.Places = append(b.Places, operator.Place{Part: f.name, Value: f.passed})
	}
	return err
}

func (s *follower) Close() error {
	for _, f := range s.known {
		f.park()
	}
	return nil
}
