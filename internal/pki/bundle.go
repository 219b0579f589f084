// Package pki holds the cluster's secrets, and makes certificates and
// kubeconfigs from them.
//
// It reads no clock and no disk. A certificate and its key travel as one PEM
// text, so that no program can see one without the other.
package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/version"
)

const bundleFormat = 1

// neverExpires is X.509's way to say so. A CA ends by rotation, not by the calendar.
var neverExpires = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// Authority names a CA. No program trusts more of them than it must.
type Authority string

// The authorities.
const (
	// Root vouches for the control service and for revisions, and nothing else.
	Root       Authority = "root"
	Kubernetes Authority = "kubernetes"
	FrontProxy Authority = "front-proxy"
	Etcd       Authority = "etcd"
	EtcdPeer   Authority = "etcd-peer"
)

var rotatingAuthorities = []Authority{Kubernetes, FrontProxy, Etcd, EtcdPeer}

// Bundle is every secret that the cluster shares. The operator and the control plane hold it.
type Bundle struct {
	Version int                    `json:"version"`
	Cluster string                 `json:"cluster"`
	Root    CA                     `json:"root"`
	CAs     map[Authority]Ring[CA] `json:"cas"`
	// ServiceAccount holds PEM private keys.
	ServiceAccount Ring[string] `json:"serviceAccount"`
	// Encryption holds the keys that Secrets are stored under.
	Encryption Ring[NamedKey] `json:"encryption"`
	// Backup holds age identities.
	Backup Ring[string] `json:"backup"`
}

// CA is a certificate and its key, as PEM.
type CA struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// NamedKey is a symmetric key. What it encrypts is marked with its name.
type NamedKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

// Ring is a list of keys that are all accepted, of which one is used.
type Ring[T any] struct {
	Active  int `json:"active"`
	Entries []T `json:"entries"`
}

func ringOf[T any](entry T) Ring[T] { return Ring[T]{Entries: []T{entry}} }

// Current returns the entry in use.
func (r Ring[T]) Current() T { return r.Entries[r.Active] }

// ActiveFirst returns all entries, with the one in use in front.
func (r Ring[T]) ActiveFirst() []T {
	return slices.Concat(r.Entries[r.Active:], r.Entries[:r.Active])
}

func (r Ring[T]) whole() bool { return r.Active >= 0 && r.Active < len(r.Entries) }

// NewBundle makes a new cluster's id and secrets.
func NewBundle(name string, settings spec.Certificates, now time.Time) (*Bundle, error) {
	backup, err := age.GenerateHybridIdentity()
	if err != nil {
		return nil, err
	}
	b := &Bundle{
		Version:    bundleFormat,
		Cluster:    fmt.Sprintf("%x", random(8)),
		CAs:        map[Authority]Ring[CA]{},
		Encryption: ringOf(NamedKey{Name: "key1", Secret: random(32)}),
		Backup:     ringOf(backup.String()),
	}
	// Side by side, since a large RSA key takes seconds.
	var group errgroup.Group
	makeCA := func(into *CA, authority Authority) {
		group.Go(func() (err error) {
			*into, err = newCA(fmt.Sprintf("%s %s CA", name, authority), settings, now)
			return err
		})
	}
	makeCA(&b.Root, Root)
	for _, authority := range rotatingAuthorities {
		b.CAs[authority] = ringOf(CA{})
		makeCA(&b.CAs[authority].Entries[0], authority)
	}
	group.Go(func() error {
		_, key, err := NewKey(settings.Key)
		b.ServiceAccount = ringOf(string(key))
		return err
	})
	return b, group.Wait()
}

func newCA(name string, settings spec.Certificates, now time.Time) (CA, error) {
	key, keyPEM, err := NewKey(settings.Key)
	if err != nil {
		return CA{}, err
	}
	template := &x509.Certificate{
		Subject:   subject(settings.Subject, name, ""),
		NotBefore: now.Add(-clockSkew), NotAfter: neverExpires,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return CA{Certificate: string(encode("CERTIFICATE", der)), Key: string(keyPEM)}, err
}

// ParseBundle reads a stored bundle.
// Its errors quote nothing of the bundle.
func ParseBundle(data []byte) (*Bundle, error) {
	var b Bundle
	// A newer format may have another shape, and is not damaged for that.
	if json.Unmarshal(data, &b) != nil && b.Version <= bundleFormat {
		return nil, errDamaged
	}
	if err := version.CheckFormat("the bundle", b.Version, bundleFormat); err != nil {
		return nil, err
	}
	whole := b.Root.Key != "" && b.ServiceAccount.whole() && b.Encryption.whole() && b.Backup.whole()
	for _, authority := range rotatingAuthorities {
		whole = whole && b.CAs[authority].whole()
	}
	if !whole {
		return nil, errDamaged
	}
	return &b, nil
}

var errDamaged = errors.New("the bundle is damaged: restore it from a copy")

// BelongsTo reports whether this is the bundle of the cluster with that root certificate.
func (b *Bundle) BelongsTo(root string) bool {
	return strings.TrimSpace(b.Root.Certificate) == strings.TrimSpace(root)
}

func (b *Bundle) ring(authority Authority) Ring[CA] {
	if authority == Root {
		return ringOf(b.Root)
	}
	return b.CAs[authority]
}

// Trust returns all of an authority's certificates, as PEM.
func (b *Bundle) Trust(authority Authority) string {
	var all strings.Builder
	for _, ca := range b.ring(authority).Entries {
		all.WriteString(ca.Certificate)
	}
	return all.String()
}

// ServiceAccountPublicKeys returns the PEM keys that tokens may be signed with.
func (b *Bundle) ServiceAccountPublicKeys() (string, error) {
	var all []byte
	for _, text := range b.ServiceAccount.Entries {
		key, err := ParseKey([]byte(text))
		if err != nil {
			return "", fmt.Errorf("%w: its service account key: %w", errDamaged, err)
		}
		der, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return "", err
		}
		all = append(all, encode("PUBLIC KEY", der)...)
	}
	return string(all), nil
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}
