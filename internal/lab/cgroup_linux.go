package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const cgroupRoot = "/sys/fs/cgroup"

func outerCgroup(m Machine) string { return "/ignitegen-" + m.ID }

func onCgroupV2() bool {
	_, err := os.Stat(cgroupRoot + "/cgroup.controllers")
	return err == nil
}

// cgroupOf is one level down on cgroup v2. The host's systemd takes back every
// controller that no child of the root hands on, and a kubelet needs cpuset.
// runc has the outer cgroup hand on all of them.
func cgroupOf(m Machine) string {
	if onCgroupV2() {
		return outerCgroup(m) + "/machine"
	}
	return outerCgroup(m)
}

// removeOuterCgroup clears what runc leaves of a machine that is off.
func removeOuterCgroup(m Machine) error {
	if !onCgroupV2() {
		return nil
	}
	if err := os.Remove(cgroupRoot + outerCgroup(m)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove the cgroup of %s: %w", m.Name, err)
	}
	return nil
}
