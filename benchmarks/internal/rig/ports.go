package rig

import (
	"errors"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// An invocation takes its ports in blocks, below those that the system hands out. It listens on the first of each
// for as long as it runs, so that another invocation does not take the port of a process that is down for a moment.
var ports struct {
	sync.Mutex
	next int
	held []net.Listener
}

// NextPort returns one that is free, and that no other invocation will be given.
func NextPort() string {
	const first, block = 15000, 100
	ports.Lock()
	defer ports.Unlock()
	for {
		number := max(first, ports.next)
		ports.next = number + 1
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(number))
		switch taken, opens := errors.Is(err, syscall.EADDRINUSE), number%block == 0; {
		case opens && taken:
			ports.next = number + block
		case opens:
			ports.held = append(ports.held, listener)
		case !taken:
			if err == nil {
				_ = listener.Close() // nothing was accepted
			}
			return strconv.Itoa(number)
		}
	}
}
