package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// clockSkew is how far behind a machine's clock may be.
const clockSkew = 5 * time.Minute

// Profile is everything that a certificate says, but for its key and dates.
type Profile struct {
	Purpose   Purpose
	Authority Authority
	// Kubernetes reads Name as the user and Group as the group.
	Name, Group string
	// Hosts are DNS names and addresses.
	Hosts          []string
	Server, Client bool
	Settings       spec.Certificates
}

func (p Profile) template() *x509.Certificate {
	template := &x509.Certificate{
		Subject:               subject(p.Settings.Subject, p.Name, p.Group),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	if p.Server {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if p.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	for _, host := range p.Hosts {
		if address, err := netip.ParseAddr(host); err == nil {
			template.IPAddresses = append(template.IPAddresses, address.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

func subject(fields spec.Subject, name, group string) pkix.Name {
	list := func(value string) []string {
		if value == "" {
			return nil
		}
		return []string{value}
	}
	return pkix.Name{
		CommonName: name, Organization: list(group),
		OrganizationalUnit: list(fields.OrganizationalUnit),
		StreetAddress:      list(fields.StreetAddress),
		Locality:           list(fields.Locality),
		Province:           list(fields.Province),
		PostalCode:         list(fields.PostalCode),
		Country:            list(fields.Country),
	}
}

// Sign returns a PEM certificate for somebody's public key.
func (b *Bundle) Sign(p Profile, key crypto.PublicKey, now time.Time) ([]byte, error) {
	if found := keyType(key); found != p.Settings.Key {
		return nil, fmt.Errorf("the key is %s, but certificates.key asks for %s", found, p.Settings.Key)
	}
	ca := b.ring(p.Authority).Current()
	issuer, err := tls.X509KeyPair([]byte(ca.Certificate), []byte(ca.Key))
	if err != nil {
		return nil, fmt.Errorf("%w: its %s CA: %w", errDamaged, p.Authority, err)
	}
	template := p.template()
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(p.Settings.Lifetime.Duration)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key, issuer.PrivateKey)
	return encode("CERTIFICATE", der), err
}

// Issue makes a key and signs it, for a holder who also holds the bundle.
func (b *Bundle) Issue(p Profile, now time.Time) (certificate, key []byte, err error) {
	private, key, err := NewKey(p.Settings.Key)
	if err != nil {
		return nil, nil, err
	}
	certificate, err = b.Sign(p, private.Public(), now)
	return certificate, key, err
}

// Inspect reads a PEM text with a certificate and its key. It returns an error
// unless they belong together, say what the profile says, and are trusted now.
func (p Profile) Inspect(text []byte, trust string, now time.Time) (expires time.Time, err error) {
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return expires, err
	}
	have, want := pair.Leaf, p.template()
	if have.Subject.String() != want.Subject.String() || keyType(have.PublicKey) != p.Settings.Key ||
		!slices.Equal(have.ExtKeyUsage, want.ExtKeyUsage) ||
		!slices.Equal(have.DNSNames, want.DNSNames) || !slices.EqualFunc(have.IPAddresses, want.IPAddresses, net.IP.Equal) {
		return expires, errors.New("its names, usages or key type are not the ones wanted")
	}
	_, err = have.Verify(x509.VerifyOptions{Roots: Pool(trust), CurrentTime: now, KeyUsages: want.ExtKeyUsage})
	return have.NotAfter, err
}

// Due reports whether a certificate that expires then should be renewed now.
func (p Profile) Due(expires, now time.Time) bool {
	return expires.Sub(now) <= p.Settings.RenewBefore.Duration
}
