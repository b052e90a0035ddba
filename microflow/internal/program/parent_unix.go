//go:build unix && !linux

package program

import "syscall"

// dieWithParent cannot be had here. A worker still sees the end of its input.
func dieWithParent(*syscall.SysProcAttr) {}
