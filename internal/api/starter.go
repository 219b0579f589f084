package api

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/version"
)

// StarterFormat is the version of Starter that this release writes.
const StarterFormat = 1

// Starter is the file that `ignitegen bundle` prints: all that the first control-plane machine needs.
type Starter struct {
	Version  int                `json:"version"`
	Bundle   json.RawMessage    `json:"bundle"`
	Revision pki.SignedRevision `json:"revision"`
	// Grant is nil once the cluster has been founded.
	Grant *Grant `json:"grant,omitempty"`
}

// Grant is the right to found a generation, for one server and a short time.
type Grant struct {
	Generation int       `json:"generation"`
	Server     string    `json:"server"`
	Until      time.Time `json:"until"`
}

// ParseStarter reads that file. Its errors quote nothing of it.
func ParseStarter(data []byte) (*Starter, error) {
	var s Starter
	if (json.Unmarshal(data, &s) != nil || s.Bundle == nil) && s.Version <= StarterFormat {
		return nil, errors.New("it is not what `ignitegen bundle` prints, or was cut short: copy it again")
	}
	return &s, version.CheckFormat("it", s.Version, StarterFormat)
}
