package api

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"

	"github.com/ignitegen/ignitegen/internal/pki"
)

// ErrOtherCluster is returned by FindRoot for a server that answers, but with another root.
var ErrOtherCluster = errors.New("belongs to another cluster")

// FindRoot returns the root certificate with that key digest, as the server shows it. It sends
// the server nothing, and only a Client that trusts the result learns whether the server is genuine.
func FindRoot(ctx context.Context, server, digest string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", server)
	if err != nil {
		return "", fmt.Errorf("the control service does not answer: %w", err)
	}
	defer func() { _ = conn.Close() }()
	for _, certificate := range conn.(*tls.Conn).ConnectionState().PeerCertificates {
		// The digest covers only the key, so the key must vouch for the rest.
		if pki.KeyDigest(certificate) == digest && certificate.CheckSignatureFrom(certificate) == nil {
			return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})), nil
		}
	}
	return "", fmt.Errorf("the server at %s %w", server, ErrOtherCluster)
}
