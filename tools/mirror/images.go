package main

import (
	"archive/tar"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/ignitegen/ignitegen/internal/release/upstream"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const (
	pauseVersion = "3.10.2"
	// busyboxImage is for tests and the demo. Its tag stays, whichever busybox the host has.
	busyboxImage = "docker.io/library/busybox:1.35"
	imagePath    = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// pauseSource holds a pod's namespaces open. Ignoring SIGCHLD has the kernel reap orphans.
const pauseSource = `
#include <signal.h>
#include <unistd.h>

static void stop(int number) { _exit(0); }

int main(void) {
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	signal(SIGCHLD, SIG_IGN);
	for (;;) pause();
}
`

// netBindService is the attribute that `setcap cap_net_bind_service=+ep` writes: revision 2
// with the effective flag, then bit 10 of the permitted set.
const netBindService = "\x01\x00\x00\x02" + "\x00\x04\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

func publishPause(ctx context.Context, out tree, scratch string) error {
	binary := filepath.Join(scratch, "pause")
	gcc := exec.CommandContext(ctx, "gcc", "-Os", "-s", "-static", "-o", binary, "-x", "c", "-")
	gcc.Stdin = strings.NewReader(pauseSource)
	if output, err := gcc.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling pause: %w\n%s  fix: install the static C library (libc6-dev, or glibc-static)", err, output)
	}
	data, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	return publishPauseBinary(out, data)
}

func publishPauseBinary(out tree, data []byte) error {
	return publishImage(out, upstream.ImageName(spec.ProgramPause, pauseVersion),
		v1.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"},
		[]entry{regular("pause", 0o755, data)})
}

func publishCoreDNS(out tree, version spec.Version, bin string) error {
	data, err := os.ReadFile(filepath.Join(bin, "coredns"))
	if err != nil {
		return err
	}
	// As in upstream's image, the file's capability lets a user other than root bind port 53.
	binary := regular("coredns", 0o755, data)
	binary.header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": netBindService}
	return publishImage(out, upstream.ImageName(spec.ProgramCoreDNS, version),
		v1.Config{Entrypoint: []string{"/coredns"}, User: "65532:65532"},
		[]entry{binary})
}

func publishBusybox(ctx context.Context, out tree, busybox string) error {
	data, err := os.ReadFile(busybox)
	if err != nil {
		return err
	}
	applets, err := exec.CommandContext(ctx, busybox, "--list").Output()
	if err != nil {
		return fmt.Errorf("%s --list: %w: install busybox-static again", busybox, err)
	}
	files := []entry{
		directory("bin/", 0o755), directory("etc/", 0o755), directory("root/", 0o700), directory("tmp/", 0o1777),
		regular("bin/busybox", 0o755, data),
		regular("etc/passwd", 0o644, []byte("root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n")),
		regular("etc/group", 0o644, []byte("root:x:0:\nnogroup:x:65534:\n")),
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			link := tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox", Mode: 0o777}
			files = append(files, entry{header: link})
		}
	}
	return publishImage(out, busyboxImage, v1.Config{Cmd: []string{"sh"}}, files)
}
