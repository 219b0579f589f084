// Package systemd brings units to a wanted state, through D-Bus.
//
// Every call is safe to repeat, and every wait has a deadline. Which units a
// machine needs is decided in package roles.
package systemd

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// jobTimeout outlasts the time that systemd gives a unit to stop.
const jobTimeout = 2 * time.Minute

// Manager talks to systemd. Its zero value connects on first use, and again if the bus drops.
type Manager struct {
	mu   sync.Mutex
	conn *dbus.Conn
}

func (m *Manager) do(ctx context.Context, what string, call func(context.Context, *dbus.Conn) error) error {
	conn, err := m.connect()
	if err != nil {
		return fmt.Errorf("reach systemd: %w; run this as root, on a machine that systemd has booted", err)
	}
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	if err := call(ctx, conn); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func (m *Manager) connect() (conn *dbus.Conn, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn != nil && m.conn.Connected() {
		return m.conn, nil
	}
	if m.conn != nil {
		m.conn.Close()
	}
	// The connection ends with its context, so it gets one that does not.
	m.conn, err = dbus.NewSystemConnectionContext(context.Background())
	return m.conn, err
}

// State is how a unit is.
type State struct {
	// Active includes a unit that waits to be restarted.
	Active  bool
	Running bool
	// Exited is a unit that has failed, or waits to be restarted.
	Exited bool
}

// State returns how the unit is.
func (m *Manager) State(ctx context.Context, unit string) (state State, err error) {
	err = m.do(ctx, "ask systemd about "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		found, err := conn.ListUnitsByNamesContext(ctx, []string{unit})
		for _, status := range found {
			state = State{
				Active:  status.ActiveState != "inactive" && status.ActiveState != "failed",
				Running: status.SubState == "running",
				Exited:  status.ActiveState == "failed" || strings.HasPrefix(status.SubState, "auto-restart"),
			}
		}
		return err
	})
	return state, err
}

// Restarts returns how often systemd has restarted the service by itself.
func (m *Manager) Restarts(ctx context.Context, unit string) (count int, err error) {
	err = m.do(ctx, "ask systemd about "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		property, err := conn.GetServicePropertyContext(ctx, unit, "NRestarts")
		if err != nil {
			return err
		}
		return property.Value.Store(&count)
	})
	return count, err
}

// Uptime returns how long ago the service's process was started.
func (m *Manager) Uptime(ctx context.Context, unit string) (uptime time.Duration, err error) {
	err = m.do(ctx, "ask systemd about "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		property, err := conn.GetServicePropertyContext(ctx, unit, "ExecMainStartTimestamp")
		if err != nil {
			return err
		}
		var micros int64
		err = property.Value.Store(&micros)
		uptime = time.Since(time.UnixMicro(micros))
		return err
	})
	return uptime, err
}

// Enable has the unit started at boot.
func (m *Manager) Enable(ctx context.Context, unit string) error {
	return m.do(ctx, "enable "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		_, _, err := conn.EnableUnitFilesContext(ctx, []string{unit}, false, true)
		return err
	})
}

// ReadAgain makes systemd read its unit files again. That is slow, and a new unit does not need it.
func (m *Manager) ReadAgain(ctx context.Context) error {
	return m.do(ctx, "have systemd read its units again", func(ctx context.Context, conn *dbus.Conn) error {
		return conn.ReloadContext(ctx)
	})
}

// Start starts the unit, unless it runs.
func (m *Manager) Start(ctx context.Context, unit string) error {
	return m.job(ctx, "start", unit, (*dbus.Conn).StartUnitContext)
}

// Stop stops the unit, if there is one, and clears its failure.
func (m *Manager) Stop(ctx context.Context, unit string) error {
	state, err := m.State(ctx, unit)
	if err == nil && state.Active {
		err = m.job(ctx, "stop", unit, (*dbus.Conn).StopUnitContext)
		// A transient unit that has ended meanwhile is gone, and systemd calls that an error.
		if now, unknown := m.State(ctx, unit); unknown == nil && !now.Active {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return m.do(ctx, "stop "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		_ = conn.ResetFailedUnitContext(ctx, unit) // systemd has usually forgotten the unit by now
		return nil
	})
}

// StopWithin stops the unit, and kills all its processes if they take longer than grace.
func (m *Manager) StopWithin(ctx context.Context, unit string, grace time.Duration) error {
	gentle, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if m.Stop(gentle, unit) == nil {
		return nil
	}
	// The unit may have ended meanwhile, so only the second stop can tell.
	_ = m.do(ctx, "kill "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		return conn.KillUnitWithTarget(ctx, unit, dbus.All, int32(syscall.SIGKILL))
	})
	return m.Stop(ctx, unit)
}

// Restart starts the unit, and stops it first if it runs.
func (m *Manager) Restart(ctx context.Context, unit string) error {
	return m.job(ctx, "restart", unit, (*dbus.Conn).RestartUnitContext)
}

// Reload runs the unit's ExecReload.
func (m *Manager) Reload(ctx context.Context, unit string) error {
	return m.job(ctx, "reload", unit, (*dbus.Conn).ReloadUnitContext)
}

type jobCall func(conn *dbus.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)

func (m *Manager) job(ctx context.Context, verb, unit string, call jobCall) error {
	return m.do(ctx, verb+" "+unit, func(ctx context.Context, conn *dbus.Conn) error {
		result := make(chan string, 1)
		if _, err := call(conn, ctx, unit, "replace", result); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("systemd's job did not end: %w; see `systemctl list-jobs`", ctx.Err())
		case outcome := <-result:
			if outcome != "done" {
				return fmt.Errorf("%s: %s; see `journalctl -u %s`", outcome, LastWords(ctx, unit), unit)
			}
			return nil
		}
	})
}
