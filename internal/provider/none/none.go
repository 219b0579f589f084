// Package none is provider none, the user's own machines. No provider vouches
// for them: a token fixes the pool, and the machine names itself, once.
package none

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// Admit returns the machine that a proof describes, if its token and claims hold.
func Admit(bundle *pki.Bundle, s *spec.Spec, proof provider.Proof, now time.Time) (provider.Machine, error) {
	if proof.Token == "" {
		return provider.Machine{}, fmt.Errorf("%w: this key is not enrolled; if the machine was removed, run `nodeagent reset`, and join it with a new token", provider.ErrUnproven)
	}
	token, err := bundle.CheckToken(proof.Token, now)
	if err != nil {
		return provider.Machine{}, fmt.Errorf("%w: %w", provider.ErrUnproven, err)
	}
	pool, found := s.Pool(token.Pool)
	if !found {
		return provider.Machine{}, fmt.Errorf("%w: the cluster has no pool %q yet: run `ignitegen up`", provider.ErrUnproven, token.Pool)
	}
	m := provider.Machine{ID: token.ID, Name: proof.Name, Pool: pool.Name, Role: pool.Role, Address: proof.Address}
	if err := checkClaims(s, m); err != nil {
		return provider.Machine{}, fmt.Errorf("%w: %w", provider.ErrUnproven, err)
	}
	return m, nil
}

// checkClaims matters because both go into certificates that the API's own CA signs.
func checkClaims(s *spec.Spec, m provider.Machine) error {
	if len(m.Name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(m.Name)) > 0 {
		return fmt.Errorf("%.80q cannot name a machine: give --name, with at most 63 lower-case letters, digits, dashes and dots", m.Name)
	}
	if !m.Address.Is4() || !m.Address.IsGlobalUnicast() {
		return fmt.Errorf("other machines cannot reach %s: give --address, with an IPv4 address that they can", m.Address)
	}
	taken := []string{"localhost", "kubernetes", "api." + s.Name}
	if k := s.Kubernetes; k != nil {
		for key, cidr := range map[string]netip.Prefix{"podCIDR": k.PodCIDR, "serviceCIDR": k.ServiceCIDR} {
			if cidr.Contains(m.Address) {
				return fmt.Errorf("%s lies in kubernetes.%s %s: give another --address, or make the cluster with another range", m.Address, key, cidr)
			}
		}
	}
	if m.Role == spec.RoleWorker {
		taken = slices.Concat(taken, s.None.Servers, s.API.Names)
	}
	for _, host := range []string{m.Name, m.Name + "." + s.DNS.Domain, m.Address.String()} {
		if slices.Contains(taken, host) || strings.HasPrefix(host, "kubernetes.default") || host == "api."+s.Name+"."+s.DNS.Domain {
			return fmt.Errorf("%s is kept for the control plane: give another --name or --address", host)
		}
	}
	if _, err := netip.ParseAddr(m.Name); err == nil && m.Name != m.Address.String() {
		return fmt.Errorf("the name %s is another machine's address: give another --name", m.Name)
	}
	return nil
}
