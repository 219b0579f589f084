package spec

import (
	"fmt"
	"slices"
)

var builtProviders = []Provider{ProviderLocal, ProviderNone}

// builtKeys lists, for each section, the keys that `up` acts on. A key that is
// added to the types stays refused until it is added here.
var builtKeys = map[keyPath][]string{
	"": {
		"version", "name", "provider", "mirror", "agent", "proxy", "trust", "registries",
		"local", "none", "api", "dns", "certificates", "etcd", "kubernetes", "pools",
	},
	"agent":                {"url"},
	"proxy":                {"http", "https", "exclude"},
	"registries[]":         {"mirror", "credentialsEnv"},
	"local":                {"internet"},
	"none":                 {"servers"},
	"api":                  {"names"},
	"dns":                  {"domain", "servers"},
	"certificates":         {"key", "lifetime", "renewBefore", "subject"},
	"certificates.subject": {"organizationalUnit", "streetAddress", "locality", "province", "postalCode", "country"},
	"etcd":                 {"version", "flags"},
	"kubernetes": {
		"version", "podCIDR", "serviceCIDR", "clusterDNS", "clusterDomain", "network",
		"flags", "kubelet", "kubeProxy", "containerd",
	},
	"kubernetes.flags":      {"apiserver", "controllerManager", "scheduler", "kubelet", "kubeProxy"},
	"kubernetes.containerd": {"restrictOOMScoreAdj"},
	"pools[]":               {"name", "role", "count", "os", "arch", "labels", "taints", "butane", "cloudInit"},
}

func isBuilt(path keyPath) bool {
	path = path.general()
	section := path.parent()
	return slices.ContainsFunc(builtKeys[section], func(name string) bool { return section.field(name) == path })
}

// RefuseUnbuilt returns an *Invalid that names each typed key that `up` would
// have to ignore. Of a Spec that did not come from a file, it can judge only the provider.
func (s *Spec) RefuseUnbuilt() error {
	r := reportOn(new(orZero(s.source)))
	if !slices.Contains(builtProviders, s.Provider) {
		r.add("provider", fmt.Sprintf("`up` does not support provider %s yet", s.Provider),
			"this release makes clusters on provider "+oneOf(builtProviders),
			"use one of those; `validate`, `lock` and `render` work with this one")
		return r.err()
	}
	for _, key := range r.keys {
		if !isBuilt(key.path) && r.sound(key.path) {
			r.faulty[key.path] = true
			r.addAt(key.at, fmt.Sprintf("`up` does not support %s yet", key.path),
				"this release would have to ignore it, and the cluster would not be what the spec says", "delete it")
		}
	}
	return r.err()
}
