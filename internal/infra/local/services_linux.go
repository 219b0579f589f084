package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/lab"
	"github.com/ignitegen/ignitegen/internal/provider"
	machineside "github.com/ignitegen/ignitegen/internal/provider/local"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// The daemons: one for each machine, and one that stands in for the cloud.
const (
	machineDaemon  = "machine"
	ServicesDaemon = "services"
)

const serviceAddress = spec.LocalServiceHost + ":80"

// RunDaemon is the body of the processes that New's Infra leaves running.
func RunDaemon(ctx context.Context, args []string) error {
	switch {
	case len(args) == 3 && args[0] == machineDaemon:
		return (&lab.Lab{Dir: args[1]}).Supervise(ctx, args[2])
	case len(args) == 4 && args[0] == ServicesDaemon:
		return serve(ctx, &lab.Lab{Dir: args[1]}, spec.Role(args[2]), args[3])
	}
	return errors.New("only `ignitegen up` starts this command")
}

// mirror is the spec's, with a directory made absolute.
func (l *local) mirror() (string, error) {
	mirror := l.spec.Mirror
	if mirror == "" || strings.Contains(mirror, "://") || filepath.IsAbs(mirror) {
		return mirror, nil
	}
	return filepath.Abs(filepath.Join(l.specDir, mirror))
}

func (l *local) startServices(ctx context.Context) error {
	mirror, err := l.mirror()
	if err != nil {
		return err
	}
	daemon := l.lab.Daemon(ServicesDaemon)
	if err := daemon.Start(l.executable, DaemonCommand, ServicesDaemon, l.lab.Dir, string(l.spec.EtcdRole()), mirror); err != nil {
		return err
	}
	return wait.For(ctx, "the lab's metadata service and store", 30*time.Second, func(ctx context.Context) error {
		if !daemon.Running() {
			return wait.Stop(fmt.Errorf("the lab's services did not start: %s", daemon.Log()))
		}
		conn, err := l.lab.Dial(ctx, netip.MustParseAddrPort(serviceAddress))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// serve offers machines their metadata, store and mirror, and the operator the cluster's ports.
func serve(ctx context.Context, l *lab.Lab, etcdRole spec.Role, mirror string) error {
	if err := forwardPorts(ctx, l, etcdRole); err != nil {
		return err
	}
	services := http.NewServeMux()
	services.Handle("/store/", http.StripPrefix("/store", store.Serve(withInventory{storeOf(l), l}, func(r *http.Request, key string) bool {
		m, known := l.MachineAt(r.RemoteAddr)
		return known && allowed(recordOf(m), r.Method, key)
	})))
	if mirror != "" {
		handler, err := mirrorHandler(mirror)
		if err != nil {
			return err
		}
		services.Handle("GET /mirror/", http.StripPrefix("/mirror", handler))
	}

	group, ctx := errgroup.WithContext(ctx)
	// The store listens last, since `up` takes it as the sign that all is ready.
	for _, service := range []struct {
		address string
		handler http.Handler
	}{{lab.MetadataAddress, l.Metadata()}, {serviceAddress, services}} {
		listener, err := l.Listen(ctx, service.address)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: service.handler, ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		group.Go(func() error { return server.Serve(listener) })
	}
	return group.Wait()
}

// allowed is the store's policy.
func allowed(m provider.Machine, method, key string) bool {
	switch {
	case method == http.MethodGet && m.Role.ControlPlane():
		return true
	case method == http.MethodGet:
		return key == api.HintsKey || strings.HasPrefix(key, api.AgentKey(""))
	}
	return m.Role.ControlPlane() && (key == api.FoundingKey || key == api.ReportsPrefix+m.ID)
}

// withInventory adds the lab's inventory to a store, as one more object.
type withInventory struct {
	store.Store
	lab *lab.Lab
}

func (s withInventory) Get(ctx context.Context, key string) ([]byte, store.ETag, error) {
	if key != machineside.InventoryKey {
		return s.Store.Get(ctx, key)
	}
	records, err := inventory(s.lab)
	if err != nil {
		return nil, store.Absent, err
	}
	data, err := json.Marshal(records)
	return data, store.Absent, err
}

func inventory(l *lab.Lab) ([]provider.Machine, error) {
	machines, err := l.Machines()
	var records []provider.Machine
	for _, m := range machines {
		records = append(records, recordOf(m))
	}
	return records, err
}

// mirrorHandler serves a directory, or relays to a URL from the host, so that a sealed lab reaches either.
func mirrorHandler(mirror string) (http.Handler, error) {
	if filepath.IsAbs(mirror) {
		return http.FileServer(http.Dir(mirror)), nil
	}
	target, err := url.Parse(mirror)
	if err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target); r.Out.RequestURI = "" },
		Transport: followRedirects{},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}, nil
}

type followRedirects struct{}

func (followRedirects) RoundTrip(r *http.Request) (*http.Response, error) {
	return http.DefaultClient.Do(r)
}
