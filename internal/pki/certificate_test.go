package pki_test

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestKeyTypes(t *testing.T) {
	s, bundle := newCluster(t, "")
	for _, tt := range []struct {
		kind               spec.KeyType
		ecdsaBits, rsaBits int
	}{{spec.ECDSAP256, 256, 0}, {spec.ECDSAP384, 384, 0}, {spec.RSA2048, 0, 2048}, {spec.RSA3072, 0, 3072}, {spec.RSA4096, 0, 4096}} {
		t.Run(string(tt.kind), func(t *testing.T) {
			profile := pki.ProfileOf(pki.KubeProxy, s, machine)
			profile.Settings.Key = tt.kind
			certificate, key := issue(t, bundle, profile)
			var ecdsaBits, rsaBits int
			switch public := parse(t, certificate).PublicKey.(type) {
			case *ecdsa.PublicKey:
				ecdsaBits = public.Params().BitSize
			case *rsa.PublicKey:
				rsaBits = public.N.BitLen()
			}
			if ecdsaBits != tt.ecdsaBits || rsaBits != tt.rsaBits {
				t.Errorf("the key has %d bits of ECDSA and %d of RSA", ecdsaBits, rsaBits)
			}
			_, err := profile.Inspect([]byte(certificate+key), bundle.Trust(pki.Kubernetes), now)
			must(t, err)
		})
	}
	_, _, err := pki.NewKey("rsa-1024")
	wantError(t, err, `"rsa-1024" is unknown`)
}

func TestSignRefusesAKeyOfAnotherType(t *testing.T) {
	s, bundle := newCluster(t, "certificates: {key: ecdsa-p384}")
	key, _, err := pki.NewKey(spec.ECDSAP256)
	must(t, err)
	_, err = bundle.Sign(pki.ProfileOf(pki.KubeProxy, s, machine), key.Public(), now)
	wantError(t, err, "the key is ecdsa-p256, but certificates.key asks for ecdsa-p384")
}

func TestLifetimeAndSubjectComeFromTheSpec(t *testing.T) {
	s, bundle := newCluster(t, `certificates:
  lifetime: 90m
  subject: {organizationalUnit: R&D, streetAddress: 1 Kai, locality: Tromsø, province: Troms, postalCode: "09008", country: NO}`)
	const fields = "OU=R&D,POSTALCODE=09008,STREET=1 Kai,L=Tromsø,ST=Troms,C=NO"
	profile := pki.ProfileOf(pki.KubeProxy, s, machine)
	certificate, key := issue(t, bundle, profile)
	got := parse(t, certificate)
	if got.Subject.String() != "CN=system:kube-proxy,"+fields || got.Issuer.String() != "CN=demo kubernetes CA,"+fields {
		t.Errorf("subject %s, issuer %s", got.Subject, got.Issuer)
	}
	expires, err := profile.Inspect([]byte(certificate+key), bundle.Trust(pki.Kubernetes), now)
	if want := now.Add(90 * time.Minute); err != nil || !expires.Equal(want) || !got.NotAfter.Equal(want) {
		t.Errorf("it expires at %s, Inspect says %s, %v; want %s", got.NotAfter, expires, err, want)
	}
}

func TestInspect(t *testing.T) {
	s, bundle := newCluster(t, "")
	_, foreign := newCluster(t, "")
	certificate, key := issue(t, bundle, pki.ProfileOf(pki.KubeletServer, s, machine))
	_, oldKey := issue(t, bundle, pki.ProfileOf(pki.KubeletServer, s, machine))

	type input struct {
		pki.Profile
		text, trust string
		now         time.Time
	}
	const unwanted = "not the ones wanted"
	tests := []struct {
		name   string
		change func(*input)
		want   string
	}{
		{"as issued", func(*input) {}, ""},
		{"the clock is two minutes behind", func(in *input) { in.now = now.Add(-2 * time.Minute) }, ""},
		{"the clock is a day behind, and both times are given", func(in *input) { in.now = now.Add(-day) }, "2026-02-28T12:00:00Z is before 2026-03-01T11:55:00Z"},
		{"expired", func(in *input) { in.now = now.Add(30*day + time.Second) }, "expired"},
		{"a new certificate and an old key", func(in *input) { in.text = certificate + oldKey }, "does not match"},
		{"no key", func(in *input) { in.text = certificate }, "private key"},
		{"an empty file", func(in *input) { in.text = "" }, "PEM"},
		{"the CA of a cluster of the same name", func(in *input) { in.trust = foreign.Trust(pki.Kubernetes) }, "unknown authority"},
		{"a damaged CA file", func(in *input) { in.trust = "" }, "unknown authority"},
		{"one of two trusted CAs", func(in *input) { in.trust = foreign.Trust(pki.Kubernetes) + in.trust }, ""},
		{"another address is wanted", func(in *input) { in.Hosts[0] = "10.0.0.3" }, unwanted},
		{"one more name is wanted", func(in *input) { in.Hosts = append(in.Hosts, "m0.example.org") }, unwanted},
		{"another subject is wanted", func(in *input) { in.Settings.Subject.Country = "NO" }, unwanted},
		{"another key type is wanted", func(in *input) { in.Settings.Key = spec.RSA2048 }, unwanted},
		{"one more usage is wanted", func(in *input) { in.Client = true }, unwanted},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			in := input{pki.ProfileOf(pki.KubeletServer, s, machine), certificate + key, bundle.Trust(pki.Kubernetes), now}
			tt.change(&in)
			_, err := in.Inspect([]byte(in.text), in.trust, in.now)
			wantError(t, err, tt.want)
			if err != nil && strings.Contains(err.Error(), strings.Split(key, "\n")[1]) {
				t.Error("the error quotes the key")
			}
		})
	}
}

func TestDue(t *testing.T) {
	s, _ := newCluster(t, "certificates: {lifetime: 72h, renewBefore: 24h}")
	for _, tt := range []struct {
		name string
		left time.Duration
		want bool
	}{
		{"new", 3 * day, false},
		{"just before renewBefore", day + time.Second, false},
		{"at renewBefore", day, true},
		{"long expired", -400 * day, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := pki.ProfileOf(pki.KubeProxy, s, machine).Due(now.Add(tt.left), now); got != tt.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestAMachineIsKnownByItsKeyAlone(t *testing.T) {
	digest := func(name string, keyText []byte) string {
		key, err := pki.ParseKey(keyText)
		must(t, err)
		wrapped, err := pki.MachineCertificate(name, key)
		must(t, err)
		certificate, err := x509.ParseCertificate(wrapped.Certificate[0])
		must(t, err)
		return pki.KeyDigest(certificate)
	}
	_, own, err := pki.NewKey(spec.ECDSAP256)
	must(t, err)
	_, other, err := pki.NewKey(spec.ECDSAP256)
	must(t, err)
	if pin := digest("m0", own); pin != digest("renamed", own) || pin == digest("m0", other) {
		t.Error("the digest does not follow the key")
	}
}
