package program

import (
	"io"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"sync"
)

// warden ends the groups of a program's processes if microflow is killed, which cannot do that itself then.
// It is a shell that is told only their numbers, and acts when its input ends. Where there is no shell, it does nothing.
type warden struct {
	mu     sync.Mutex
	groups map[int]bool
	shell  *exec.Cmd
	input  io.WriteCloser
}

const wardenScript = `while read -r line; do groups=$line; done; for group in $groups; do kill -9 "-$group"; done`

func (w *warden) begin() {
	w.groups = map[int]bool{}
	shell := exec.Command("/bin/sh", "-c", wardenScript, "microflow-warden")
	shell.Env, shell.SysProcAttr = []string{}, ownGroup(false)
	if input, err := shell.StdinPipe(); err == nil && shell.Start() == nil {
		w.shell, w.input = shell, input
	}
}

// note adds a group, or removes one that has ended.
func (w *warden) note(group int, runs bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.groups == nil {
		w.begin()
	}
	if w.groups[group] = true; !runs {
		delete(w.groups, group)
	}
	var line []byte
	for _, id := range slices.Sorted(maps.Keys(w.groups)) {
		line = append(strconv.AppendInt(line, int64(id), 10), ' ')
	}
	if w.shell != nil {
		_, _ = w.input.Write(append(line, '\n')) // someone may have killed it
	}
}

func (w *warden) close() {
	if w.shell != nil {
		_, _ = w.input.Close(), w.shell.Wait() // it has nothing left to do
	}
}
