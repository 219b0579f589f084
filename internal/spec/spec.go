// Package spec reads cluster.yaml and cluster.lock, and defines the revision
// that joins them.
//
// A Spec from Load is valid and has its defaults filled in. Nothing here uses
// the network.
package spec

import "net/netip"

// Spec is cluster.yaml. A section that does not apply is nil or zero.
type Spec struct {
	Version  int      `json:"version"`
	Name     string   `json:"name"`
	Provider Provider `json:"provider"`
	Machines Machines `json:"machines,omitempty"`

	AWS          *AWS          `json:"aws,omitempty"`
	DigitalOcean *DigitalOcean `json:"digitalocean,omitempty"`
	Local        *Local        `json:"local,omitempty"`
	None         *None         `json:"none,omitempty"`

	// Mirror is an HTTP(S) URL, or a directory relative to the spec, as typed.
	Mirror     string              `json:"mirror,omitempty"`
	Agent      Agent               `json:"agent,omitzero"`
	Proxy      Proxy               `json:"proxy,omitzero"`
	Trust      []string            `json:"trust,omitempty"`
	Registries map[string]Registry `json:"registries,omitempty"`
	Tags       map[string]string   `json:"tags,omitempty"`

	API          API          `json:"api,omitzero"`
	SSH          SSH          `json:"ssh,omitzero"`
	DNS          DNS          `json:"dns,omitzero"`
	Certificates Certificates `json:"certificates"`
	Backups      Backups      `json:"backups,omitzero"`
	Maintenance  Maintenance  `json:"maintenance,omitzero"`
	Etcd         Etcd         `json:"etcd,omitzero"`
	// Kubernetes is nil for standalone etcd.
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	Pools      []Pool      `json:"pools"`

	// source is nil unless the Spec came from Parse.
	source *source
}

// Machines says who makes the machines: ignitegen, unless it is External.
type Machines string

// External machines come from the user's own tooling, such as Terraform.
const External Machines = "external"

// Agent says where machines get nodeagent, in place of the store.
type Agent struct {
	URL string `json:"url,omitempty"`
}

// Proxy is the HTTP proxy for downloads.
type Proxy struct {
	HTTP    string   `json:"http,omitempty"`
	HTTPS   string   `json:"https,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// Registry is how machines reach one image registry.
type Registry struct {
	Mirror         string `json:"mirror,omitempty"`
	CredentialsEnv string `json:"credentialsEnv,omitempty"`
}

// API is how users reach the Kubernetes API.
type API struct {
	Public bool           `json:"public,omitempty"`
	Allow  []netip.Prefix `json:"allow,omitempty"`
	// Names are further DNS names or addresses for the serving certificate.
	Names []string `json:"names,omitempty"`
}

// SSH is how users reach machines.
type SSH struct {
	Allow []netip.Prefix `json:"allow,omitempty"`
	Keys  []string       `json:"keys,omitempty"`
	Via   string         `json:"via,omitempty"`
}

// DNS holds the cluster's domain, and the servers that machines and CoreDNS ask.
type DNS struct {
	Domain  string       `json:"domain,omitempty"`
	Servers []netip.Addr `json:"servers,omitempty"`
}

// Certificates shapes every certificate of the cluster.
type Certificates struct {
	Key         KeyType  `json:"key"`
	Lifetime    Duration `json:"lifetime"`
	RenewBefore Duration `json:"renewBefore"`
	Subject     Subject  `json:"subject,omitzero"`
}

// KeyType is a key's algorithm and size.
type KeyType string

// The key types.
const (
	ECDSAP256 KeyType = "ecdsa-p256"
	ECDSAP384 KeyType = "ecdsa-p384"
	RSA2048   KeyType = "rsa-2048"
	RSA3072   KeyType = "rsa-3072"
	RSA4096   KeyType = "rsa-4096"
)

// Subject has no organization or common name: Kubernetes reads those as group and user.
type Subject struct {
	OrganizationalUnit string `json:"organizationalUnit,omitempty"`
	StreetAddress      string `json:"streetAddress,omitempty"`
	Locality           string `json:"locality,omitempty"`
	Province           string `json:"province,omitempty"`
	PostalCode         string `json:"postalCode,omitempty"`
	Country            string `json:"country,omitempty"`
}

// Backups says how often etcd is saved, where, and for how long.
type Backups struct {
	Every Duration `json:"every,omitzero"`
	Keep  Duration `json:"keep,omitzero"`
	To    string   `json:"to,omitempty"`
}

// Maintenance is the weekly window in which machines may reboot.
type Maintenance struct {
	Start  string   `json:"start,omitempty"`
	Length Duration `json:"length,omitzero"`
}

// Etcd holds etcd's own settings.
type Etcd struct {
	// Version overrides the one that suits Kubernetes.
	Version Version `json:"version,omitzero"`
	// Allow lists address ranges and security groups.
	Allow []string `json:"allow,omitempty"`
	Flags Flags    `json:"flags,omitempty"`
}
