package api

import (
	"net/netip"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// The control service's paths. All take a POST. All but the first need an enrolled key.
const (
	// EnrolPath takes a provider.Proof.
	EnrolPath = "/v1/enrol"
	// FollowPath answers with a View, and another whenever that changes.
	FollowPath = "/v1/follow"
	// SignPath takes a SignRequest, and answers with a PEM certificate.
	SignPath = "/v1/sign"
	// NodePath gives the caller's Node what a kubelet may not give itself.
	NodePath = "/v1/node"
	// ReportPath takes a Report.
	ReportPath = "/v1/report"
)

// View is all that a Node's agent learns from the control service.
type View struct {
	Revision pki.SignedRevision `json:"revision"`
	// KubernetesCA is PEM.
	KubernetesCA string `json:"kubernetesCA"`
	// Peers is every enrolled machine, the caller included.
	Peers []Peer `json:"peers"`
}

// Peer is an enrolled machine.
type Peer struct {
	Name    string       `json:"name"`
	Role    spec.Role    `json:"role"`
	Address netip.Addr   `json:"address"`
	PodCIDR netip.Prefix `json:"podCIDR"`
}

// SignRequest asks for a certificate. What it says comes from the caller's pin.
type SignRequest struct {
	Purpose pki.Purpose `json:"purpose"`
	// PublicKey is PKIX DER.
	PublicKey []byte `json:"publicKey"`
}
