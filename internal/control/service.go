// Package control is the service of control-plane machines: enrolment,
// certificates, one stream of the revision and the peers, and the operator's
// way in where there is no store.
//
// A caller is known by the key of its TLS certificate. What it is and what it
// gets come from the provider's record, never from its request.
package control

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const (
	requestTimeout = 8 * time.Second
	maxRequest     = 64 << 10
	maxRevision    = 8 << 20
)

// Config is what a Service needs of its machine.
type Config struct {
	Bundle   *pki.Bundle
	Provider provider.Provider
	Self     provider.Machine
	// PairPath holds the serving certificate. It is read for each connection, since it is renewed.
	PairPath string
	// Revision returns the machine's revision, and a channel that closes when that changes.
	Revision func() (*spec.Revision, pki.SignedRevision, <-chan struct{})
	// CompleteNode gives a Node its pool's labels and its pod range.
	CompleteNode func(ctx context.Context, name string, pool spec.Pool, pods netip.Prefix) error
	// DeleteNode is, like CompleteNode, nil on an etcd machine.
	DeleteNode func(ctx context.Context, name string) error
	// Accept keeps a revision, if it is newer.
	Accept   func(pki.SignedRevision) error
	Overview func(context.Context) api.Overview
	Journal  func(context.Context) []byte
	// Reported is called when Workers has changed.
	Reported func()
	Log      *slog.Logger
}

// Service is the control service.
type Service struct {
	Config
	connected atomic.Pointer[pins]

	mu      sync.Mutex
	reports map[string]api.Report
	wishes  []*journalWish
}

// New returns a service that is ready to Serve.
func New(config Config) *Service {
	return &Service{Config: config, reports: map[string]api.Report{}}
}

// Connect gives the service its etcd. Until then it answers only what needs no quorum.
func (s *Service) Connect(etcd *clientv3.Client) { s.connected.Store(&pins{etcd: etcd}) }

func (s *Service) pins() (*pins, error) {
	if pins := s.connected.Load(); pins != nil {
		return pins, nil
	}
	return nil, errors.New("this server's etcd does not serve yet")
}

// Serve answers on the listener until ctx ends.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("POST "+api.EnrolPath, s.answer(s.enrol))
	mux.Handle("POST "+api.SignPath, s.answer(s.enrolled(s.sign)))
	mux.Handle("POST "+api.NodePath, s.answer(s.enrolled(s.completeNode)))
	mux.Handle("POST "+api.ReportPath, s.answer(s.enrolled(s.report)))
	mux.Handle("POST "+api.FollowPath, s.answer(s.enrolled(s.follow)))
	mux.Handle("POST "+api.JournalPath, s.answer(s.enrolled(s.journal)))
	mux.Handle("POST "+api.PreviewPath, s.answer(s.enrol))
	mux.Handle("POST "+api.LeavePath, s.answer(s.leave))
	mux.Handle("POST "+api.OverviewPath, s.answer(s.operator(s.overview)))
	mux.Handle("POST "+api.RevisePath, s.answer(s.operator(s.revise)))
	mux.Handle("POST "+api.LogsPath, s.answer(s.operator(s.logs)))
	mux.Handle("POST "+api.RemovePath, s.answer(s.operator(s.remove)))
	root, err := pki.ParseCertificate([]byte(s.Bundle.Root.Certificate))
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: requestTimeout,
		IdleTimeout:       time.Minute,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS13,
			ClientAuth: tls.RequireAnyClientCert,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				pair, err := tls.LoadX509KeyPair(s.PairPath, s.PairPath)
				// A token holds only the root's digest.
				pair.Certificate = append(pair.Certificate, root.Raw)
				return &pair, err
			},
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.ServeTLS(listener, "", "")
}

type handler func(w http.ResponseWriter, r *http.Request) error

func (s *Service) answer(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != api.FollowPath {
			ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
			defer cancel()
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout))
			r = r.WithContext(ctx)
		}
		switch err := handle(w, r); {
		case errors.Is(err, errRefused), errors.Is(err, provider.ErrUnproven):
			s.Log.Warn("refusing", "caller", r.RemoteAddr, "path", r.URL.Path, "cause", err)
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

func (s *Service) enrolled(handle func(http.ResponseWriter, *http.Request, pin) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		pins, err := s.pins()
		if err != nil {
			return err
		}
		certificate := r.TLS.PeerCertificates[0]
		caller, err := pins.holder(r.Context(), certificate.Subject.CommonName, pki.KeyDigest(certificate))
		if err != nil {
			return err
		}
		return handle(w, r, caller)
	}
}

func decode[T any](r *http.Request) (T, error) { return decodeUpTo[T](r, maxRequest) }

func decodeUpTo[T any](r *http.Request, limit int64) (message T, err error) {
	if err := json.NewDecoder(io.LimitReader(r.Body, limit)).Decode(&message); err != nil {
		return message, fmt.Errorf("%w: the request is not JSON of at most %d bytes: %w", errRefused, limit, err)
	}
	return message, nil
}
