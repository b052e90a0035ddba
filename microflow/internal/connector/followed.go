package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/microflow/microflow/microflow/internal/eventtime"
	"github.com/microflow/microflow/microflow/internal/table"
)

// followed reads one path as it grows, and through its rotations. It knows a file by the rows
// that it has read from it, and so finds it again under another name, or compressed.
type followed struct {
	part
	// home is the path, and queue has the files to read after the one in hand, which end with it.
	home   string
	queue  []string
	tail   *tail
	notify func(string)

	// place is as of the head, and passed as of the last row that was passed on.
	place, passed followPlace
	hasHead       bool
	// drained says that the file was read to its end after it had been replaced.
	drained bool
	// heard is when it last had a row, and stamp how it looked when it last had none.
	heard time.Time
	stamp string
}

// followPlace is how far a followed path has been read.
type followPlace struct {
	Line uint64 `json:"line"`
	Sum  uint32 `json:"sum"`
	// Modified is no later than the last write to the file that has those lines.
	Modified int64 `json:"modified"`
	eventtime.Past
}

// peek reads on to a head, if there is one yet.
func (f *followed) peek(ctx context.Context) (err error) {
	for !f.hasHead && err == nil {
		if f.reader == nil {
			err = f.locate(ctx)
		} else if err = f.advance(); err == nil {
			f.count()
			f.hasHead, f.heard, f.drained = !f.blank, time.Now(), false
		} else {
			err = f.reachEnd(err)
		}
	}
	if errors.Is(err, table.ErrPending) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *followed) count() {
	f.place.Line, f.place.Past = f.head.Root.Number, f.watermark.Past
	f.place.Sum = crc32.Update(f.place.Sum, castagnoli, []byte(f.text+"\n"))
}

// reachEnd returns nil if there may be more to read at once.
func (f *followed) reachEnd(cause error) error {
	if info, err := f.tail.file.Stat(); err == nil && !errors.Is(cause, errRewritten) {
		f.place.Modified = info.ModTime().UnixNano()
	}
	switch {
	case errors.Is(cause, errRewritten) || errors.Is(cause, io.ErrUnexpectedEOF) && f.path == f.home:
		f.park()
		return table.ErrPending // a program that writes it all again gets a moment to finish
	case errors.Is(cause, table.ErrPending) && f.tail.isReplaced(f.home):
		f.tail.complete = true
		return nil
	case !errors.Is(cause, io.EOF):
		return cause
	case len(f.queue) > 0:
		return f.openNext()
	case f.tail.isReplaced(f.home):
		f.park()
		f.drained = true
		return nil
	}
	return table.ErrPending
}

// park closes the file. The next peek finds its place again.
func (f *followed) park() {
	if f.tail != nil {
		_ = f.tail.file.Close() // it was only read
	}
	f.reader, f.tail = nil, nil
}

// locate opens the file that has the rows read so far, after them.
func (f *followed) locate(ctx context.Context) error {
	if f.place.Line == 0 {
		if len(f.queue) == 0 {
			f.queue = []string{f.home}
		}
		return f.openNext()
	}
	candidates := append([]string{f.home}, rotations(f.home, f.place.Modified)...)
	for i, path := range candidates {
		if found, err := f.resume(ctx, path); err != nil {
			return err
		} else if !found {
			continue
		}
		if f.queue = nil; i > 0 {
			f.queue = append(slices.DeleteFunc(candidates[i+1:], func(later string) bool { return !namedAlike(later, path) }), f.home)
		}
		return nil
	}
	if info, err := os.Stat(f.home); err != nil || info.Size() == 0 {
		return table.ErrPending
	}
	if !f.drained {
		f.notify(fmt.Sprintf("warning: %s has been written anew, and is read from its start; the earlier file is not beside it, so any lines that it got after line %d are missed", f.home, f.place.Line))
	}
	f.queue = []string{f.home}
	return f.openNext()
}

func (f *followed) resume(ctx context.Context, path string) (found bool, err error) {
	want := f.place
	f.place.Line, f.place.Sum = 0, 0
	for err = f.openFile(path); err == nil && f.place.Line < want.Line; {
		if err = cmp.Or(f.advance(), ctx.Err()); err == nil {
			f.count()
		}
	}
	found = err == nil && f.place.Line == want.Line && f.place.Sum == want.Sum
	if f.place, f.watermark.Past = want, want.Past; !found {
		f.park()
	}
	if errors.Is(err, fs.ErrPermission) {
		return false, err
	}
	return found, ctx.Err()
}

// openNext starts on the first file of the queue. The watermark goes on from the file before.
func (f *followed) openNext() error {
	f.place.Line, f.place.Sum = 0, 0
	err := f.openFile(f.queue[0])
	if f.watermark.Past = f.place.Past; err != nil {
		f.park()
	}
	if err == nil || len(f.queue) > 1 && errors.Is(err, fs.ErrNotExist) {
		f.queue, err = f.queue[1:], nil
	}
	return err
}

func (f *followed) openFile(path string) error {
	f.park()
	t, err := openTail(path, path != f.home)
	if err != nil {
		return err
	}
	f.tail, f.live, f.path = t, t, path
	if info, err := t.file.Stat(); err == nil && f.place.Line == 0 {
		f.place.Modified = info.ModTime().UnixNano()
	}
	if !t.complete && !t.hasALine() {
		return table.ErrPending
	}
	return f.open()
}
