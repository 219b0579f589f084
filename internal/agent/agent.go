// Package agent wires a machine's parts together, and runs the loop that keeps it right.
//
// First boot, reboot, repair and renewal are one and the same pass. Whatever a
// pass needs from elsewhere is kept on disk, so a machine boots with the store,
// the mirror and the metadata service away.
package agent

import (
	"context"
	"crypto"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/control"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/kube"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/provider/ec2meta"
	"github.com/ignitegen/ignitegen/internal/provider/local"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
	"github.com/ignitegen/ignitegen/internal/systemd"
	"github.com/ignitegen/ignitegen/internal/version"
)

const (
	passEvery  = 5 * time.Second
	storeEvery = 2 * time.Second
	retryAfter = 500 * time.Millisecond
)

// Agent is nodeagent on one machine.
type Agent struct {
	log        *slog.Logger
	boot       api.Boot
	executable string
	provider   provider.Provider
	store      store.Store
	units      *systemd.Manager
	host       *host.Host

	disk    *disk
	steps   *steps
	probes  probes
	network network
	stream  stream
	crashes crashes
	kube    atomic.Pointer[kube.Client]
	service atomic.Pointer[control.Service]

	// wake asks for a pass now.
	wake chan struct{}
	// Each of these is done once for each run of the agent.
	startFollowing, startHints sync.Once
	// These hold the number of the revision that each was last done for.
	imagesImported, addonsApplied atomic.Int64
}

// New reads what user_data left on the machine.
func New(log *slog.Logger) (*Agent, error) {
	data, err := os.ReadFile(api.BootPath)
	if err != nil {
		return nil, fmt.Errorf("%w; boot this machine with the user_data that `ignitegen render` prints", err)
	}
	a := &Agent{log: log, units: &systemd.Manager{}, steps: newSteps(log), wake: make(chan struct{}, 1)}
	a.crashes.since, a.network.ready = map[string]int{}, map[netip.Addr]bool{}
	if err := json.Unmarshal(data, &a.boot); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; copy it from the machine's user_data", api.BootPath, err)
	}
	if err := version.CheckFormat(api.BootPath, a.boot.Version, api.BootFormat); err != nil {
		return nil, err
	}
	if a.boot.Provider != spec.ProviderLocal {
		return nil, fmt.Errorf("release %s of nodeagent runs on provider local only, not %s", version.Number, a.boot.Provider)
	}
	a.store = store.NewRemote(a.boot.Store)
	a.provider = local.Provider{Metadata: ec2meta.New(ec2meta.Endpoint), Store: a.store}
	if a.executable, err = os.Executable(); err != nil {
		return nil, err
	}
	if a.disk, err = openDisk(stateDir, a.boot.Root); err != nil {
		return nil, err
	}
	a.host = &host.Host{
		Root: "/", Units: a.units, Sign: a.sign, Now: time.Now, Log: log,
		Artifacts: &artifact.Cache{
			Dir:     roles.ArtifactDir(filepath.Dir(a.executable)),
			OnRetry: func(url string, err error) { a.steps.note(downloadsStep, fmt.Errorf("%s: %w", url, err)) },
		},
	}
	return a, nil
}

// Run makes passes until ctx ends.
func (a *Agent) Run(ctx context.Context) error {
	// The kubelet and kube-proxy wait for this, and for nothing else of the agent.
	if err := a.syncNetwork(); err != nil {
		a.log.Warn("cannot restore the network yet", "cause", err)
	}
	if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
		return fmt.Errorf("tell systemd that the agent runs: %w", err)
	}
	var reporter sync.WaitGroup
	reporter.Go(func() { a.keepReporting(ctx) })
	defer reporter.Wait()
	go a.watchStore(ctx)
	for {
		pause := passEvery
		if !a.steps.pass(ctx, a.pass) {
			pause = retryAfter
		}
		select {
		case <-ctx.Done():
			return nil
		case <-a.wake:
		case <-time.After(pause):
		}
	}
}

// Wake asks for a pass now.
func (a *Agent) Wake() { nudge(a.wake) }

// nudge leaves a signal in a channel of capacity one, unless one is there.
func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// sign uses the bundle where the machine holds it, and else the control service.
func (a *Agent) sign(ctx context.Context, profile pki.Profile, key crypto.PublicKey) ([]byte, error) {
	if bundle := a.disk.snapshot().bundle; bundle != nil {
		return bundle.Sign(profile, key, time.Now())
	}
	client, err := a.stream.client()
	if err != nil {
		return nil, err
	}
	return client.Sign(ctx, profile.Purpose, key)
}
