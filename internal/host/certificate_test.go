package host_test

import (
	"context"
	"crypto"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const day = 24 * time.Hour

var (
	errAway  = errors.New("no master answers")
	settings = spec.Certificates{Key: spec.ECDSAP256, Lifetime: spec.Duration{Duration: 30 * day}, RenewBefore: spec.Duration{Duration: 20 * day}}
)

// signer stands in for the control service.
type signer struct {
	bundle *pki.Bundle
	now    func() time.Time
	err    error
}

func (s *signer) sign(_ context.Context, profile pki.Profile, key crypto.PublicKey) ([]byte, error) {
	if s.err != nil {
		return nil, s.err
	}
	return s.bundle.Sign(profile, key, s.now())
}

// certificate gives the machine a new signer, and returns a certificate to ask of it.
func (m *machine) certificate() host.Certificate {
	bundle, err := pki.NewBundle("demo", settings, m.now)
	must(m.t, err)
	m.signer = &signer{bundle: bundle, now: func() time.Time { return m.now }}
	profile := pki.Profile{Authority: pki.Kubernetes, Server: true, Name: "m0", Hosts: []string{"10.0.0.2"}, Settings: settings}
	return host.Certificate{Path: "/etc/a/pair.pem", Profile: profile, Trust: bundle.Trust(pki.Kubernetes)}
}

func certified(t *testing.T) (*machine, host.Plan) {
	m, plan := newMachine(t), program("a")
	plan.Certificates = []host.Certificate{m.certificate()}
	m.apply("enable a, start a", plan)
	return m, plan
}

func TestACertificateIsKeptRightWithoutARestart(t *testing.T) {
	tests := []struct {
		name     string
		change   func(*machine, *host.Certificate)
		wantSame bool
	}{
		{"not due yet", func(m *machine, _ *host.Certificate) { m.now = m.now.Add(9 * day) }, true},
		{"due", func(m *machine, _ *host.Certificate) { m.now = m.now.Add(10 * day) }, false},
		{"the machine was off past expiry", func(m *machine, _ *host.Certificate) { m.now = m.now.Add(400 * day) }, false},
		{"a name is added", func(_ *machine, c *host.Certificate) { c.Profile.Hosts = []string{"10.0.0.2", "m0"} }, false},
		{"its CA is no longer trusted", func(m *machine, c *host.Certificate) { *c = m.certificate() }, false},
		{"deleted", func(m *machine, c *host.Certificate) { must(m.t, os.Remove(m.path(c.Path))) }, false},
		{"overwritten with a file that all can read", func(m *machine, c *host.Certificate) { m.write(c.Path, "garbage", 0o644) }, false},
		{"made readable to all", func(m *machine, c *host.Certificate) { must(m.t, os.Chmod(m.path(c.Path), 0o644)) }, true},
		{"a new certificate and an old key", func(m *machine, c *host.Certificate) {
			old, _ := m.read(c.Path)
			fresh, _, err := m.signer.bundle.Issue(c.Profile, m.now)
			must(m.t, err)
			m.write(c.Path, string(fresh)+keyOf(old), 0o600)
		}, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, plan := certified(t)
			c := &plan.Certificates[0]
			before, _ := m.read(c.Path)
			tt.change(m, c)
			m.apply("", plan)
			after, mode := m.read(c.Path)
			if _, err := c.Profile.Inspect([]byte(after), c.Trust, m.now); err != nil || mode != 0o600 {
				t.Errorf("mode %s, %v", mode, err)
			}
			if same := keyOf(after) == keyOf(before); same != tt.wantSame {
				t.Errorf("the key is the same: %t", same)
			}
			m.settled(plan)
		})
	}
}

func keyOf(pair string) string {
	_, key, _ := strings.Cut(pair, "-----END CERTIFICATE-----\n")
	return key
}

func TestASignerThatIsAwayMattersOnlyAfterExpiry(t *testing.T) {
	m, plan := certified(t)
	m.signer.err, m.now = errAway, m.now.Add(29*day)
	m.settled(plan)

	m.now = m.now.Add(2 * day)
	if err := m.agent().Apply(t.Context(), plan); !errors.Is(err, errAway) || !strings.Contains(err.Error(), plan.Certificates[0].Path) {
		t.Errorf("got %v; want the file and the cause", err)
	}
}

func TestAClockBehindTheSigners(t *testing.T) {
	m, plan := newMachine(t), program("a")
	plan.Certificates = []host.Certificate{m.certificate()}
	m.now = m.now.Add(day)

	m.signer.now = func() time.Time { return m.now.Add(day) }
	err := m.agent().Apply(t.Context(), plan)
	if want := "2026-03-02T12:00:00Z is before 2026-03-03T11:55:00Z; check this machine's clock"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("a day behind: got %v; want %q", err, want)
	}
	if entries := m.tree(); len(entries) > 0 {
		t.Errorf("it wrote %v, with no certificate that works", entries)
	}

	m.signer.now = func() time.Time { return m.now.Add(2 * time.Minute) }
	m.apply("enable a, start a", plan)
	m.settled(plan)
}

func TestFirstExpiryFollowsRenewals(t *testing.T) {
	m := newMachine(t)
	long := m.certificate()
	short := long
	short.Path, short.Profile.Settings.Lifetime.Duration = "/etc/a/short.pem", 21*day
	h, began := m.agent(), m.now
	if got := h.FirstExpiry(); !got.IsZero() {
		t.Errorf("with no certificate, got %s", got)
	}
	for _, elapsed := range []time.Duration{0, 2 * day} {
		m.now = began.Add(elapsed)
		must(t, h.Prepare(t.Context(), host.Plan{Certificates: []host.Certificate{long, short}}))
		if got, want := h.FirstExpiry(), m.now.Add(21*day); !got.Equal(want) {
			t.Errorf("after %s, got %s; want %s", elapsed, got, want)
		}
	}
}
