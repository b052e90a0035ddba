//go:build unix

package program

import (
	"os"
	"syscall"
)

// ownGroup also keeps a terminal's Ctrl-C from the program, so that the run can stop in good order.
func ownGroup(diesWithUs bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if diesWithUs {
		dieWithParent(attributes)
	}
	return attributes
}

func killGroup(leader *os.Process) {
	_, _ = syscall.Kill(-leader.Pid, syscall.SIGKILL), leader.Kill() // either may be gone, and the leader may have left
}
