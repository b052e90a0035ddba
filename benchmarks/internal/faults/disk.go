package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/microflow/microflow/benchmarks/internal/rig"
)

// disk is an ext4 file system of its own, in a sparse file. It is mounted until the step ends.
type disk struct{ dir, image string }

func newDisk(b *rig.Bench, dir string) disk {
	d := disk{dir, dir + ".ext4"}
	// No blocks are kept for root, which would let it write to a full disk.
	b.Check(command("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_journal_init=1", d.image, "4G"))
	if err := d.mount(); err != nil {
		b.Failf("%w; without the right to mount, leave the faults of disks and power out of -kinds", err)
	}
	b.Cleanup(func() {
		if err := d.unmount(); err != nil {
			fmt.Fprintln(os.Stderr, err) // the run may have failed already, and this must still be heard
			b.Check(err)
		}
	})
	return d
}

func command(args ...string) error {
	if said, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(said)))
	}
	return nil
}

func (d disk) mount() error { return command("mount", "-o", "loop,noinit_itable", d.image, d.dir) }

// unmount waits for the programs of a killed node's tasks, which outlive it by a moment.
func (d disk) unmount() (err error) {
	for range 100 {
		if err = command("umount", d.dir); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

// reboot follows cutPower, once the disk's users are gone.
func (d disk) reboot() error {
	if err := d.unmount(); err != nil {
		return err
	}
	return d.mount()
}

func (d disk) ballast() string { return filepath.Join(d.dir, "ballast") }

func (d disk) free() error { return os.Remove(d.ballast()) }
