package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/ignitegen/ignitegen/internal/cluster"
	"github.com/ignitegen/ignitegen/internal/infra/local"
	"github.com/ignitegen/ignitegen/internal/infra/none"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/workspace"
)

func clusterCommands() []*cli.Command {
	yes := func() cli.Flag { return &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask"} }
	return []*cli.Command{{
		Name:   "plan",
		Usage:  "show what `up` would do",
		Flags:  []cli.Flag{jsonFlag()},
		Action: plan,
	}, {
		Name:   "up",
		Usage:  "lock if need be, make the cluster, and return when it works",
		Flags:  []cli.Flag{yes(), &cli.DurationFlag{Name: "timeout", Value: 10 * time.Minute, Usage: "how long to wait for the machines"}},
		Action: up,
	}, {
		Name:   "status",
		Usage:  "show machines, etcd and certificates; exit 1 unless healthy",
		Flags:  []cli.Flag{jsonFlag()},
		Action: status,
	}, {
		Name:   "down",
		Usage:  "remove the cluster and its data",
		Flags:  []cli.Flag{yes(), &cli.StringFlag{Name: "id", Usage: "the `ID` of a local cluster whose files are lost"}},
		Action: down,
	}}
}

// target is a workspace and its cluster.
type target struct {
	*cluster.Cluster
	workspace *workspace.Workspace
}

// newLocal is replaced in tests, so that none can make a lab.
var newLocal = local.New

func newTarget(w *workspace.Workspace, r *workspace.Resolution) (t *target, err error) {
	t = &target{&cluster.Cluster{Spec: w.Spec, Lock: r.Lock, Progress: os.Stderr}, w}
	switch w.Spec.Provider {
	case spec.ProviderLocal:
		t.Infra, err = newLocal(w.Spec, w.Dir, r.Lock.ID)
	case spec.ProviderNone:
		var bundle *pki.Bundle
		if bundle, err = bundleOf(w, r); err == nil {
			t.Infra, err = none.New(w.Spec, bundle, w.Records())
		}
	default:
		err = w.Spec.RefuseUnbuilt()
	}
	return t, err
}

func bundleOf(w *workspace.Workspace, r *workspace.Resolution) (*pki.Bundle, error) {
	if r.NewBundle != nil {
		return r.NewBundle, nil
	}
	return w.Bundle(r.Lock)
}

// wantedTarget also has what the spec only refers to.
func wantedTarget(w *workspace.Workspace, r *workspace.Resolution) (*target, error) {
	t, err := newTarget(w, r)
	if err != nil {
		return nil, err
	}
	if t.Trust, err = w.Spec.TrustPEM(); err != nil {
		return nil, err
	}
	t.Logins, err = w.Logins()
	return t, err
}

// existing opens the cluster that the lock names, whatever the spec now asks for.
func existing(c *cli.Context) (*target, error) {
	w, err := workspace.Open(specPath(c))
	if err != nil {
		return nil, err
	}
	lock, err := w.Identity()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s, so this spec names no cluster yet: run `%s up`", w.LockPath(), again(c))
	}
	if err != nil {
		return nil, err
	}
	return newTarget(w, &workspace.Resolution{Lock: lock})
}

// wanted works out the lock that the spec asks for, and writes nothing.
func wanted(c *cli.Context) (*workspace.Workspace, *workspace.Resolution, error) {
	w, err := workspace.Open(specPath(c))
	if err != nil {
		return nil, nil, err
	}
	if err := w.Spec.RefuseUnbuilt(); err != nil {
		return nil, nil, err
	}
	resolution, err := w.Resolve(c.Context, false)
	return w, resolution, err
}

func (t *target) heading() string {
	what := "etcd " + t.Lock.Programs[spec.ProgramEtcd].Version
	if t.Spec.Kubernetes != nil {
		what = "Kubernetes " + t.Lock.Programs[spec.ProgramKubernetes].Version
	}
	return fmt.Sprintf("Cluster %q on %s, %s", t.Spec.Name, t.Spec.Provider, what)
}

func plan(c *cli.Context) error {
	w, resolution, err := wanted(c)
	if err != nil {
		return err
	}
	t, err := wantedTarget(w, resolution)
	if err != nil {
		return err
	}
	plan, err := t.Plan(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(plan)
	}
	fmt.Printf("%s\n%s\n", t.heading(), plan)
	return nil
}

func up(c *cli.Context) error {
	w, resolution, err := wanted(c)
	if err != nil {
		return err
	}
	// Missing keys are told before a missing sudo, which would not bring them.
	bundle, err := bundleOf(w, resolution)
	if err != nil {
		return err
	}
	t, err := wantedTarget(w, resolution)
	if err != nil {
		return err
	}
	plan, err := t.Plan(c.Context)
	if err != nil {
		return err
	}
	tell("%s\n%s", t.heading(), plan)
	// A plan destroys nothing, so without a terminal it goes ahead.
	if !plan.Empty() && !c.Bool("yes") && interactive() && !confirm(c, "Go ahead?") {
		return errors.New("nothing was changed")
	}
	began := time.Now()
	if err := t.workspace.Save(resolution); err != nil {
		return err
	}
	tellAboutKeys(t.workspace, resolution)
	if err := t.Up(c.Context, cluster.UpOptions{
		Bundle: bundle, Timeout: c.Duration("timeout"),
		Agent: func(arch spec.Arch) ([]byte, error) { return workspace.PinnedAgent(t.Lock, arch) },
	}); errors.Is(err, cluster.ErrNotBegun) {
		tell("None of none.servers answers, and the cluster has not been founded. Next:\n  %s bundle > first.bundle", again(c))
		return nil
	} else if err != nil {
		return err
	}

	next := again(c) + " etcd credentials"
	if t.Spec.Provider == spec.ProviderLocal {
		next = "sudo " + next
	}
	if t.Spec.Kubernetes != nil {
		if err := t.keepKubeconfig(c.Context, bundle); err != nil {
			return err
		}
		next = "kubectl --kubeconfig " + shellescape.Quote(t.workspace.SecretPath(kubeconfigFile)) + " get nodes"
		if t.Spec.Kubernetes.Network == spec.NetworkNone {
			tell("kubernetes.network is none: Nodes turn Ready, and DNS starts, once you install a pod network.")
		}
	}
	tell("Ready in %s. Next:\n  %s", time.Since(began).Round(100*time.Millisecond), next)
	return nil
}

func interactive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

func confirm(c *cli.Context, question string) bool {
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-c.Done():
		return false
	}
}
