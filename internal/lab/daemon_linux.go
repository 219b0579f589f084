package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ignitegen/ignitegen/internal/wait"
)

const lockSuffix = ".pid"

// Daemon is a process that outlives the command which started it. It runs for
// as long as it holds the lock on its pid file, so a stale pid is never signalled.
type Daemon struct{ lock string }

// Daemon names one of the lab's daemons. Destroy stops them all.
func (l *Lab) Daemon(name string) Daemon {
	return Daemon{lock: filepath.Join(l.Dir, name+lockSuffix)}
}

// Running reports whether the daemon runs.
func (d Daemon) Running() bool {
	file, err := os.Open(d.lock)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Start runs the command in a mount namespace of its own, unless the daemon runs already.
func (d Daemon) Start(command ...string) error {
	if d.Running() {
		return nil
	}
	lock, err := os.OpenFile(d.lock, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	// Callers take turns, so only a passing call of Running can be in the way.
	if err := wait.For(context.Background(), "the lock on "+d.lock, 5*time.Second, func(context.Context) error {
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}); err != nil {
		return err
	}
	log, err := os.Create(d.logPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	// The child writes its own pid, so that none runs unrecorded if this process is killed.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `echo $$ >&3 && exec "$@"`, "sh"}, command...)...) //nolint:noctx // it outlives its caller
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", log, log, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Unshareflags: syscall.CLONE_NEWNS}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", command[0], err)
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// Stop asks the daemon to end, and waits until it has.
func (d Daemon) Stop(ctx context.Context) error {
	return wait.For(ctx, "the process in "+d.lock+" to end", time.Minute, func(context.Context) error {
		if !d.Running() {
			return nil
		}
		text, _ := os.ReadFile(d.lock)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
		return errors.New("it still runs")
	})
}

// Log returns what the daemon has printed since it was last started.
func (d Daemon) Log() string {
	text, _ := os.ReadFile(d.logPath())
	return strings.TrimSpace(string(text))
}

func (d Daemon) logPath() string { return strings.TrimSuffix(d.lock, lockSuffix) + ".log" }

// LockDir makes dir and takes its turn at it. The turn ends with unlock or with the process.
func LockDir(ctx context.Context, dir, waitingFor string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	if err := wait.For(ctx, waitingFor, 30*time.Minute, func(context.Context) error {
		return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
