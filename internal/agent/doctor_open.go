package agent

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/systemd"
)

// Patient is a machine as doctor and reset see it. Unlike an Agent, it may have damaged files.
type Patient struct {
	agent *Agent
	// damage says what could not be read.
	damage error
	// nameless is set if that includes who the machine is, or in which cluster.
	nameless bool
}

// Examine reads what it can of this machine's state, and changes nothing.
func Examine(log *slog.Logger) (*Patient, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("only root can do this: run it with sudo")
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	a := &Agent{log: log, units: &systemd.Manager{}, executable: executable, binDir: binDir(executable)}
	a.host = &host.Host{Root: "/", Units: a.units, Log: log}
	p := &Patient{agent: a}
	if a.boot, p.damage = readBoot(); p.damage != nil {
		p.nameless = true
	} else if a.disk, p.damage = openDisk(stateDir, a.boot.Root); p.damage == nil {
		return p, nil
	}
	// The machine's record is enough to leave by.
	a.disk = &disk{dir: stateDir, root: a.boot.Root}
	data, err := os.ReadFile(a.disk.path(stateFile))
	if err == nil {
		err = json.Unmarshal(data, &a.disk.known.state)
	}
	p.nameless = p.nameless || err != nil && !errors.Is(err, fs.ErrNotExist)
	return p, nil
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
