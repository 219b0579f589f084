package main

import (
	"context"
	"debug/elf"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// checkHost names every missing package at once, and returns the path of a static busybox.
func checkHost(ctx context.Context) (busybox string, err error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("runc cannot be built on %s: build the mirror on Linux", runtime.GOOS)
	}
	var missing []string
	for _, tool := range []string{"gcc", "pkg-config"} {
		if _, err := exec.LookPath(tool); err != nil {
			missing = append(missing, tool)
		}
	}
	if exec.CommandContext(ctx, "pkg-config", "--exists", "libseccomp").Run() != nil {
		missing = append(missing, "libseccomp-dev")
	}
	if busybox, err = exec.LookPath("busybox"); err != nil || !isStatic(busybox) {
		missing = append(missing, "busybox-static")
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("this host lacks %s\n  fix: sudo apt-get install %s (or your distribution's equivalents)",
			strings.Join(missing, ", "), strings.Join(missing, " "))
	}
	return busybox, nil
}

func isStatic(path string) bool {
	binary, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = binary.Close() }()
	return !slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
