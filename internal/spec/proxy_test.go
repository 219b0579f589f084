package spec

import (
	"net/url"
	"testing"
)

func TestWhatUsesTheProxy(t *testing.T) {
	s := mustParse(t, minimal+"proxy: {https: 'http://proxy.test:3128', exclude: [.inside.test, 192.0.2.0/24]}\n")
	s.None = &None{Servers: []string{"first.test"}}
	for address, want := range map[string]bool{
		"https://dl.k8s.io": true, "https://198.51.100.7": true, "http://dl.k8s.io": false,
		"https://files.inside.test": false, "https://192.0.2.9": false, "https://first.test:7443": false,
		"https://169.254.169.254": false, "https://10.250.0.10": false, "https://10.208.3.4": false, "https://10.96.0.1": false,
		"https://images.default.svc": false, "https://images.default.svc.cluster.local": false,
	} {
		parsed, _ := url.Parse(address)
		if via, err := s.ProxyConfig().ProxyFunc()(parsed); err != nil || (via != nil) != want {
			t.Errorf("%s goes by %v, %v; want the proxy: %t", address, via, err, want)
		}
	}
	if config := mustParse(t, minimal).ProxyConfig(); config != nil {
		t.Errorf("with no proxy, the machine's own is overridden by %+v", config)
	}
}
