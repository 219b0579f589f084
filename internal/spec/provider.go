package spec

import "net/netip"

// Provider is where the machines run.
type Provider string

// The providers.
const (
	ProviderAWS          Provider = "aws"
	ProviderDigitalOcean Provider = "digitalocean"
	ProviderLocal        Provider = "local"
	ProviderNone         Provider = "none"
)

// AWS holds the settings of provider aws.
type AWS struct {
	Region string   `json:"region"`
	Zones  []string `json:"zones,omitempty"`
	// VPC names an existing network. Without it, ignitegen makes one from CIDR.
	VPC          string       `json:"vpc,omitempty"`
	CIDR         netip.Prefix `json:"cidr,omitzero"`
	KeyPair      string       `json:"keyPair,omitempty"`
	LoadBalancer LoadBalancer `json:"loadBalancer,omitzero"`
}

// LoadBalancer places the API's load balancers on AWS.
type LoadBalancer struct {
	Subnets        Subnets  `json:"subnets,omitzero"`
	SecurityGroups []string `json:"securityGroups,omitempty"`
}

// DigitalOcean holds the settings of provider digitalocean.
type DigitalOcean struct {
	Region string `json:"region"`
	// VPC names an existing network. Without it, ignitegen makes one from CIDR.
	VPC          string       `json:"vpc,omitempty"`
	CIDR         netip.Prefix `json:"cidr,omitzero"`
	NodeTokenEnv string       `json:"nodeTokenEnv,omitempty"`
	SSHKeys      []string     `json:"sshKeys,omitempty"`
}

// Local holds the settings of provider local.
type Local struct {
	// Internet gives machines and pods a way out through the host. It defaults to true.
	Internet *bool `json:"internet,omitempty"`
}

// None holds the settings of provider none.
type None struct {
	Servers []string `json:"servers"`
}

// What the machines of provider local see. Each cluster has a network
// namespace of its own, so all clusters use the same addresses.
const (
	LocalCIDR        = "10.250.0.0/23"
	LocalMaxMachines = 200
	LocalServiceHost = "169.254.169.253"
	LocalStoreURL    = "http://" + LocalServiceHost + "/store"
	LocalMirrorURL   = "http://" + LocalServiceHost + "/mirror"
)
