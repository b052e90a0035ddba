//go:build !linux

package faults

import "errors"

var errNeedsLinux = errors.New("the faults of disks need Linux")

func (disk) fill() error { return errNeedsLinux }

func (disk) cutPower() error { return errNeedsLinux }
