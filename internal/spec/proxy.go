package spec

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// ProxyConfig returns the proxy for downloads and image pulls, or nil if the spec names none.
// The cluster's own addresses bypass it.
func (s *Spec) ProxyConfig() *httpproxy.Config {
	if s.Proxy.HTTP == "" && s.Proxy.HTTPS == "" {
		return nil
	}
	// Metadata services, and provider local's store and mirror, are link-local.
	direct := []string{"localhost", "127.0.0.0/8", "169.254.0.0/16"}
	if machines := s.machineCIDR(); machines.IsValid() {
		direct = append(direct, machines.String())
	}
	direct = append(direct, orZero(s.None).Servers...)
	if k := s.Kubernetes; k != nil {
		if k.PodCIDR.IsValid() && k.ServiceCIDR.IsValid() {
			direct = append(direct, k.PodCIDR.String(), k.ServiceCIDR.String())
		}
		if k.ClusterDomain != "" {
			direct = append(direct, ".svc", "."+k.ClusterDomain)
		}
	}
	return &httpproxy.Config{
		HTTPProxy: s.Proxy.HTTP, HTTPSProxy: s.Proxy.HTTPS,
		NoProxy: strings.Join(slices.Concat(direct, s.Proxy.Exclude), ","),
	}
}

func (s *Spec) machineCIDR() netip.Prefix {
	if s.Provider == ProviderLocal {
		return netip.MustParsePrefix(LocalCIDR)
	}
	return cmp.Or(orZero(s.AWS).CIDR, orZero(s.DigitalOcean).CIDR)
}
