// Package etcd founds a cluster once, and joins the other members to it.
//
// Only the machine that the founding record names may found. All others join
// as learners, and are promoted so that the voters stay odd in number. Every
// call is one attempt, and may be killed and repeated.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
)

// callTimeout bounds each attempt: the client itself waits for a server for ever.
const callTimeout = 5 * time.Second

// Dialer reaches members with the agent's certificate, and never through a proxy.
type Dialer struct {
	// CA is PEM.
	CA string
	// PairPath is read for each connection, since it is renewed.
	PairPath string
}

// Dial returns a client of those members. It connects when first used.
func (d Dialer) Dial(members ...netip.Addr) (*clientv3.Client, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: Endpoints(members),
		Logger:    zap.NewNop(),
		TLS: &tls.Config{
			MinVersion: tls.VersionTLS12, RootCAs: pki.Pool(d.CA),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				pair, err := tls.LoadX509KeyPair(d.PairPath, d.PairPath)
				return &pair, err
			},
		},
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: callTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			// A member that is just starting would otherwise be left alone for a second.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.1, MaxDelay: time.Second},
				MinConnectTimeout: callTimeout,
			}),
		},
	})
	if err != nil {
		return nil, fmt.Errorf("reach etcd at %v: %w", members, err)
	}
	return client, nil
}

// with runs one attempt against those members.
func (d Dialer) with(ctx context.Context, members []netip.Addr, attempt func(context.Context, *clientv3.Client) error) error {
	client, err := d.Dial(members...)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = attempt(ctx, client)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("etcd at %v is down or has no quorum: no answer within %s", members, callTimeout)
	}
	return err
}

// ServesFor reports whether an etcd with a certificate from that CA listens on the host.
func ServesFor(ctx context.Context, host, ca string) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Every member's certificate has this name, whatever the host is called.
	dialer := tls.Dialer{Config: &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: pki.Pool(ca), ServerName: "localhost"}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(api.EtcdClientPort)))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// Endpoints returns the client URLs of those members.
func Endpoints(members []netip.Addr) (endpoints []string) {
	for _, address := range members {
		endpoints = append(endpoints, memberURL(address, api.EtcdClientPort))
	}
	return endpoints
}

func memberURL(address netip.Addr, port uint16) string {
	return "https://" + netip.AddrPortFrom(address, port).String()
}

// addressOf returns a member's address, or the zero one if its URL is not as we write them.
func addressOf(member *etcdserverpb.Member) netip.Addr {
	for _, url := range member.PeerURLs {
		if peer, err := netip.ParseAddrPort(strings.TrimPrefix(url, "https://")); err == nil {
			return peer.Addr()
		}
	}
	return netip.Addr{}
}

// statusOf asks through the client's own connection, which Client.Status does not.
func statusOf(ctx context.Context, client *clientv3.Client) (*etcdserverpb.StatusResponse, error) {
	status, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{}, grpc.WaitForReady(true))
	return status, clientv3.ContextError(ctx, err)
}
