package artifact

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// withLittleRoom has the kernel refuse writes past 64 KiB of any file, which
// needs no root.
func withLittleRoom(t *testing.T, run func() error) error {
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 64 << 10, Max: before.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }()
	return run()
}

func TestFullDisk(t *testing.T) {
	// The limit binds the whole process, go test's own log included.
	const inChild = "ARTIFACT_TEST_CHILD"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(deadline(t), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
			t.Errorf("child process: %v\n%s", err, output)
		}
		return
	}

	_, url := serve(t, sends(payload))
	running := plainItem(url)
	newer := serveArchive(t, bytes.ToUpper(payload))
	newer.Archive = false
	// It compresses so well that it arrives, and fills the disk only when unpacked.
	archive := serveArchive(t, tarGz(t, file("etcd", 0o755)))
	tests := []struct {
		name string
		item Item
		kept []string
	}{
		{name: "while downloading", item: newer},
		{name: "while unpacking", item: archive, kept: []string{".work/" + archive.Artifact.SHA256 + ".verified"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			c := newCache(t)
			must(t, c.Install(deadline(t), running))
			ctx := oneAttempt(t, c)
			err := withLittleRoom(t, func() error { return errors.Join(c.Install(ctx, tt.item), c.Install(ctx, running)) })
			if !errors.Is(err, ErrDiskFull) || ctx.Err() != nil {
				t.Errorf("error = %v; want ErrDiskFull, with no retry", err)
			}
			wantError(t, err, "make room in "+c.Dir)
			wantFiles(t, c, append(tt.kept, running.Artifact.SHA256+"/kubelet")...)
			must(t, c.Install(deadline(t), tt.item))
		})
	}
}
