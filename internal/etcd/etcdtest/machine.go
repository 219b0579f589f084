package etcdtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/ignitegen/ignitegen/internal/etcd"
)

// Machine is a Member, with a stand-in for systemd.
type Machine struct {
	etcd.Member
	// Starts counts the times that etcd was started.
	Starts int

	command []string
	log     string
	process *os.Process
	exited  chan struct{}
}

// Run starts etcd unless it runs, on the terms of units/etcd.service. It is the Member's Start.
func (m *Machine) Run(context.Context) error {
	if m.process != nil {
		select {
		case <-m.exited:
		default:
			return nil
		}
	}
	grant, err := os.ReadFile(m.FirstStartPath)
	if errors.Is(err, fs.ErrNotExist) && !etcd.HasData(m.DataDir) {
		return errors.New("etcd has neither data nor a first start")
	}
	log, err := os.OpenFile(m.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	// It must outlive the attempt that starts it.
	cmd := exec.CommandContext(context.Background(), m.command[0], m.command[1:]...)
	cmd.Env = append([]string{"ETCD_INITIAL_CLUSTER_STATE=existing"}, strings.Fields(string(grant))...)
	cmd.Stdout, cmd.Stderr = log, log
	// A test that times out runs no cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	m.process, m.exited = cmd.Process, exited
	m.Starts++
	return nil
}

// Kill is a power cut: etcd ends at once, and a first start is forgotten.
func (m *Machine) Kill() {
	if m.process != nil {
		_ = m.process.Kill()
		<-m.exited
	}
	_ = os.Remove(m.FirstStartPath)
}

// build returns the path of etcd in Go's build cache.
var build = sync.OnceValues(func() (string, error) {
	goMod, err := goCommand("", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(goMod), "tools", "etcd")
	// This tells `go test` that a cached result depends on the pin.
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err != nil {
		return "", err
	}
	return goCommand(dir, "tool", "-n", "go.etcd.io/etcd/server/v3")
})

func goCommand(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(context.Background(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	// As the mirror is built, so that the two share compiled packages.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
