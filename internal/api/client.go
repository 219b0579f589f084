package api

import (
	"bytes"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
)

const callTimeout = 10 * time.Second

// Client calls one master's control service. It never uses a proxy.
type Client struct {
	server netip.AddrPort
	http   *http.Client
}

// NewClient trusts only what the root certificate vouches for.
func NewClient(server netip.AddrPort, root string, machine tls.Certificate) *Client {
	return &Client{server: server, http: &http.Client{Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, RootCAs: pki.Pool(root), ServerName: pki.ControlName,
			Certificates: []tls.Certificate{machine},
		},
		TLSHandshakeTimeout:   callTimeout,
		ResponseHeaderTimeout: callTimeout,
		ForceAttemptHTTP2:     true,
		// A stream is silent at rest, so only pings can tell that its master has gone.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}}}
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Enrol pins the machine to its key. The same key may enrol again.
func (c *Client) Enrol(ctx context.Context, proof provider.Proof) error {
	_, err := call(ctx, c, EnrolPath, proof)
	return err
}

// Sign returns a PEM certificate for the key.
func (c *Client) Sign(ctx context.Context, purpose pki.Purpose, key crypto.PublicKey) ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, err
	}
	return call(ctx, c, SignPath, SignRequest{Purpose: purpose, PublicKey: der})
}

// CompleteNode has the machine's Node given its labels and pod range.
func (c *Client) CompleteNode(ctx context.Context) error {
	_, err := call(ctx, c, NodePath, struct{}{})
	return err
}

// Report hands the machine's report on to the store.
func (c *Client) Report(ctx context.Context, report Report) error {
	_, err := call(ctx, c, ReportPath, report)
	return err
}

// Follow calls each with every View, until the stream, ctx or each fails.
func (c *Client) Follow(ctx context.Context, each func(View) error) error {
	body, err := c.post(ctx, FollowPath, nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for stream := json.NewDecoder(body); ; {
		var view View
		if err := stream.Decode(&view); err != nil {
			return fmt.Errorf("the stream from %s ended: %w", c.server, err)
		}
		if err := each(view); err != nil {
			return err
		}
	}
}

func call[T any](ctx context.Context, c *Client, path string, message T) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	data, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	body, err := c.post(ctx, path, data)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return io.ReadAll(body)
}

func (c *Client) post(ctx context.Context, path string, data []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+c.server.String()+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the control service does not answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, fmt.Errorf("the control service at %s answers %s: %s", c.server, response.Status, bytes.TrimSpace(reason))
	}
	return response.Body, nil
}
