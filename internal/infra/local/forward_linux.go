package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/infra"
	"github.com/ignitegen/ignitegen/internal/lab"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const scheme = "https://"

func endpointsPath(l *lab.Lab) string { return filepath.Join(l.Dir, "endpoints.json") }

func readEndpoints(l *lab.Lab) (endpoints infra.Endpoints, err error) {
	data, err := os.ReadFile(endpointsPath(l))
	if err == nil {
		err = json.Unmarshal(data, &endpoints)
	}
	return endpoints, err
}

func (l *local) Endpoints(context.Context) (infra.Endpoints, error) {
	endpoints, err := readEndpoints(l.lab)
	if err != nil || !l.lab.Daemon(ServicesDaemon).Running() {
		return infra.Endpoints{}, errors.New("the cluster is not up: run `ignitegen up`")
	}
	return endpoints, nil
}

// forwardPorts brings the API and each etcd member to the host's loopback
// address, on the same ports as last time if they are free.
func forwardPorts(ctx context.Context, l *lab.Lab, etcdRole spec.Role) error {
	machines, err := inventory(l)
	if err != nil {
		return err
	}
	before, _ := readEndpoints(l)
	var now infra.Endpoints
	if masters := provider.Addresses(machines, spec.RoleMaster); len(masters) > 0 {
		if now.API, err = forward(ctx, l, before.API, masters, api.APIServerPort); err != nil {
			return err
		}
	}
	members := provider.Addresses(machines, etcdRole)
	now.Etcd = make([]string, len(members))
	copy(now.Etcd, before.Etcd)
	for i := range members {
		if now.Etcd[i], err = forward(ctx, l, now.Etcd[i], members[i:i+1], api.EtcdClientPort); err != nil {
			return err
		}
	}
	data, err := json.Marshal(now)
	if err != nil {
		return err
	}
	return renameio.WriteFile(endpointsPath(l), data, 0o600)
}

// forward relays each connection to the first target that takes it, and returns its own URL.
func forward(ctx context.Context, l *lab.Lab, lastURL string, targets []netip.Addr, port uint16) (string, error) {
	const anyPort = "127.0.0.1:0"
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp4", cmp.Or(strings.TrimPrefix(lastURL, scheme), anyPort))
	if err != nil {
		if listener, err = config.Listen(ctx, "tcp4", anyPort); err != nil {
			return "", err
		}
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors, for now
				continue
			}
			go relay(ctx, l, caller, targets, port)
		}
	}()
	return scheme + listener.Addr().String(), nil
}

func relay(ctx context.Context, l *lab.Lab, caller net.Conn, targets []netip.Addr, port uint16) {
	defer func() { _ = caller.Close() }()
	for _, target := range targets {
		dialing, cancel := context.WithTimeout(ctx, time.Second)
		server, err := l.Dial(dialing, netip.AddrPortFrom(target, port))
		cancel()
		if err != nil {
			continue
		}
		// All of it is TLS, which never half-closes, so either end ends both.
		go func() {
			_, _ = io.Copy(server, caller)
			_ = server.Close()
		}()
		_, _ = io.Copy(caller, server)
		return
	}
}
