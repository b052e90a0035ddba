package faults

import (
	"maps"
	"slices"
	"syscall"
	"time"
)

// kind is one way to do harm.
type kind struct {
	// strike returns once it has put right what an operator or the machine would.
	strike func(*sites, fault)
	// prepare, if set, comes before it and any move.
	prepare func(*sites)
	longest time.Duration
	// needsEdge has the move that it disturbs cross the uplink.
	needsEdge bool
	// restarts says that it ends a process of microflow, and mounts that it needs disks of its own.
	restarts, mounts bool
}

// A node is taken for lost after 5 s and a broker after 9 s, so the lengths fall on both sides of those.
var kinds = map[string]kind{
	"kill-node":          {strike: func(s *sites, f fault) { s.kill(s.victim, f) }, longest: 8 * time.Second, restarts: true},
	"freeze-node":        {strike: func(s *sites, f fault) { s.freeze(s.victim, f) }, longest: 12 * time.Second},
	"kill-coordinator":   {strike: func(s *sites, f fault) { s.kill(coordinator, f) }, longest: 4 * time.Second, restarts: true},
	"freeze-coordinator": {strike: func(s *sites, f fault) { s.freeze(coordinator, f) }, longest: 8 * time.Second},
	"kill-broker":        {strike: (*sites).killBroker, longest: 15 * time.Second},
	"cut-uplink":         {strike: (*sites).cutUplink, longest: 12 * time.Second, needsEdge: true},
	"mute-uplink":        {strike: (*sites).muteUplink, needsEdge: true},
	"slow-uplink":        {strike: (*sites).slowUplink, longest: 8 * time.Second, needsEdge: true},
	"flap-uplink":        {strike: (*sites).flapUplink, longest: 8 * time.Second, needsEdge: true},
	"fill-disk":          {strike: (*sites).fillDisk, longest: 8 * time.Second, mounts: true},
	"cut-power":          {strike: (*sites).cutPower, longest: 2 * time.Second, needsEdge: true, restarts: true, mounts: true},
	"cut-broker-power":   {strike: (*sites).cutBrokerPower, longest: 15 * time.Second, mounts: true},
	"damage-checkpoint":  {strike: (*sites).damageCheckpoint, prepare: (*sites).awaitFallbacks, needsEdge: true, restarts: true},
	jumpClock:            {strike: (*sites).jumpClock, longest: 6 * time.Second},
}

// Kinds returns the names of all.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

func (s *sites) kill(name string, f fault) {
	s.note("%s is killed", name)
	s.running[name].Kill()
	s.b.Pause(f.length)
	s.start(name)
}

func (s *sites) freeze(name string, f fault) {
	s.note("%s is frozen", name)
	s.running[name].Signal(syscall.SIGSTOP)
	s.b.Pause(f.length)
	s.running[name].Signal(syscall.SIGCONT)
}

func (s *sites) killBroker(f fault) {
	broker := f.dice % len(brokers)
	s.note("%s is killed", brokers[broker])
	s.hub.Kill(broker)
	s.b.Pause(f.length)
	s.hub.Restart(broker)
}

func (s *sites) cutUplink(f fault) {
	s.line.Cut(true)
	s.b.Pause(f.length)
	s.line.Cut(false)
}

// muteUplink has no end: both sides must find out by themselves that their connections are dead.
func (s *sites) muteUplink(fault) { s.line.Swallow() }

func (s *sites) slowUplink(f fault) {
	s.line.Slow(time.Duration(100+f.dice) * time.Millisecond)
	s.b.Pause(f.length)
	s.line.Slow(0)
}

func (s *sites) flapUplink(f fault) {
	phase := time.Duration(20+f.dice/2) * time.Millisecond
	for range 1 + f.length/(2*phase) {
		s.cutUplink(fault{length: phase})
		s.b.Pause(phase)
	}
}

// fillDisk strikes a node's disk, or in one case of three that of the cloud's files.
func (s *sites) fillDisk(f fault) {
	name := s.victim
	if f.dice%3 == 0 {
		name = results
	}
	s.note("the disk of %s is full", name)
	s.b.Check(s.disks[name].fill())
	s.b.Pause(f.length)
	s.b.Check(s.disks[name].free())
}

// cutPower strikes the gateway, whose log and file lose all that was not synced.
func (s *sites) cutPower(f fault) {
	s.running[gateway].Signal(syscall.SIGSTOP) // so that it does not see its disk go first
	s.b.Check(s.disks[gateway].cutPower())
	s.running[gateway].Kill()
	s.b.Check(s.disks[gateway].reboot())
	s.b.Pause(f.length)
	s.start(gateway)
}

// cutBrokerPower strikes only one, since the promise ends where two lose what they had not synced.
func (s *sites) cutBrokerPower(f fault) {
	broker := f.dice % len(brokers)
	s.note("%s loses its power", brokers[broker])
	s.hub.Kill(broker)
	s.b.Check(s.disks[brokers[broker]].cutPower())
	s.b.Check(s.disks[brokers[broker]].reboot())
	s.b.Pause(f.length)
	s.hub.Restart(broker)
}
