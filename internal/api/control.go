package api

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// The control service's paths for machines. All take a POST. All but the first two need an enrolled key.
const (
	// EnrolPath takes a provider.Proof, and answers with a Welcome.
	EnrolPath = "/v1/enrol"
	// PreviewPath answers as EnrolPath would, but pins nothing, spends no token and gives no secret.
	PreviewPath = "/v1/preview"
	// FollowPath answers with a View, and another whenever that changes.
	FollowPath = "/v1/follow"
	// SignPath takes a SignRequest, and answers with a PEM certificate.
	SignPath = "/v1/sign"
	// NodePath gives the caller's Node what a kubelet may not give itself.
	NodePath = "/v1/node"
	// ReportPath takes a Report, and answers with a Receipt.
	ReportPath = "/v1/report"
	// JournalPath takes the logs that a Receipt has asked for.
	JournalPath = "/v1/journal"
	// LeavePath gives up the caller's etcd membership, Node and pin.
	LeavePath = "/v1/leave"
)

// The paths for whoever holds the bundle. Only RemovePath needs a quorum.
const (
	// OverviewPath answers with an Overview.
	OverviewPath = "/v1/operator/overview"
	// RevisePath takes a pki.SignedRevision.
	RevisePath = "/v1/operator/revise"
	// LogsPath takes the name of the server, or of a worker that reports to it.
	LogsPath = "/v1/operator/logs"
	// RemovePath takes a machine's name, and does for it what LeavePath does.
	RemovePath = "/v1/operator/remove"
)

// LeavePatience outlasts the 5 seconds for which etcd wants its members to have been healthy.
const LeavePatience = 20 * time.Second

// MaxJournal bounds the logs that one call carries. The newest are kept.
const MaxJournal = 4 << 20

// View is all that an agent learns from the control service.
type View struct {
	Revision pki.SignedRevision `json:"revision"`
	// KubernetesCA is PEM.
	KubernetesCA string `json:"kubernetesCA"`
	// Peers is every enrolled machine, the caller included.
	Peers []Peer `json:"peers"`
}

// Welcome is what a machine needs to start without a store.
type Welcome struct {
	View
	Machine provider.Machine `json:"machine"`
	// Bundle and Founding are for the control plane alone, where no store gives them.
	Bundle   json.RawMessage `json:"bundle,omitempty"`
	Founding Founding        `json:"founding,omitzero"`
}

// Peer is an enrolled machine.
type Peer struct {
	ID      string     `json:"id,omitempty"`
	Name    string     `json:"name"`
	Pool    string     `json:"pool,omitempty"`
	Role    spec.Role  `json:"role"`
	Address netip.Addr `json:"address"`
	// PodCIDR is zero on an etcd machine.
	PodCIDR netip.Prefix `json:"podCIDR"`
}

// Machine returns the peer as a provider would.
func (p Peer) Machine() provider.Machine {
	return provider.Machine{ID: p.ID, Name: p.Name, Pool: p.Pool, Role: p.Role, Address: p.Address}
}

// SignRequest asks for a certificate. What it says comes from the caller's pin.
type SignRequest struct {
	Purpose pki.Purpose `json:"purpose"`
	// PublicKey is PKIX DER.
	PublicKey []byte `json:"publicKey"`
}

// Receipt answers a Report. It is how a master reaches a worker, which listens for nothing.
type Receipt struct {
	JournalWanted bool `json:"journalWanted,omitempty"`
}

// Overview is what one control-plane machine knows by itself.
type Overview struct {
	Machine  provider.Machine   `json:"machine"`
	Revision pki.SignedRevision `json:"revision"`
	Founding Founding           `json:"founding"`
	Peers    []Peer             `json:"peers"`
	Report   Report             `json:"report"`
}
