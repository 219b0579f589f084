package api

import (
	"net/netip"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// HintsFormat is the version of Hints that this release writes.
const HintsFormat = 1

// Hints is the one object that every machine may read. It is never trusted: a
// master must prove itself, and a download stays unused until a revision names it.
type Hints struct {
	Version int          `json:"version"`
	Masters []netip.Addr `json:"masters,omitempty"`
	// Downloads are by pool.
	Downloads map[string][]spec.Artifact `json:"downloads,omitempty"`
}
