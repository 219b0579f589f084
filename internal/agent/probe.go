package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const probeTimeout = 5 * time.Second

// probes asks programs whether they are healthy, over connections that it keeps.
type probes struct {
	mu     sync.Mutex
	ca     string
	client *http.Client
}

func (p *probes) clientFor(ca string) *http.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.client == nil || p.ca != ca {
		p.ca, p.client = ca, &http.Client{Transport: &http.Transport{
			IdleConnTimeout: time.Minute,
			TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: pki.Pool(ca)},
		}}
	}
	return p.client
}

// check takes what host.Unit's Health holds.
func (p *probes) check(ctx context.Context, url, ca string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if socket, found := strings.CutPrefix(url, "unix://"); found {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := p.clientFor(ca).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if response.StatusCode == http.StatusOK {
		return nil
	}
	// Kubernetes lists every check, and marks those that pass.
	failing := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(body)), "\n"), func(line string) bool { return strings.HasPrefix(line, "[+]") })
	return fmt.Errorf("%s answers %s: %.200s", url, response.Status, strings.Join(failing, "; "))
}

// checkDNS goes the whole way that a pod's query does: Service, pod network, CoreDNS and the API.
func checkDNS(ctx context.Context, k *spec.Kubernetes) error {
	server := netip.AddrPortFrom(k.ClusterDNS, 53).String()
	// Over TCP, a Service with no endpoint refuses at once, and leaves no stale conntrack entry.
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", server)
	}}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := resolver.LookupNetIP(ctx, "ip4", "kubernetes.default.svc."+k.ClusterDomain+".")
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("CoreDNS does not answer (%s): see `kubectl -n kube-system describe pods -l k8s-app=kube-dns`", failure.Err)
	}
	return err
}
