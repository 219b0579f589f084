// Package api holds what the operator and the machines say to each other: in
// user_data, through the store, and through the control service.
package api

// The store's keys, beside AgentKey.
const (
	RevisionKey   = "revision"
	BundleKey     = "bundle"
	FoundingKey   = "founding"
	HintsKey      = "hints"
	ReportsPrefix = "reports/"
	BackupsPrefix = "backups/"
)

// The ports that machines listen on.
const (
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
	APIServerPort  = 6443
	ControlPort    = 7443
)
