package agent

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/provider/none"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// ownMachines is provider none. All that it knows has come from enrolment.
type ownMachines struct{ disk *disk }

func (o ownMachines) Self(context.Context) (provider.Machine, error) {
	return provider.Machine{}, errors.New("this machine has not joined: run the line that `ignitegen token` prints")
}

func (o ownMachines) Verify(_ context.Context, proof provider.Proof, _ netip.Addr) (provider.Machine, error) {
	known := o.disk.snapshot()
	return none.Admit(known.bundle, &known.revision.Spec, proof, time.Now())
}

func (o ownMachines) Machines(context.Context) (machines []provider.Machine, err error) {
	for _, peer := range o.disk.snapshot().Peers {
		machines = append(machines, peer.Machine())
	}
	return machines, nil
}

// proof needs a token only from a founder, which has had no server to enrol with. An id is
// spent for good, so a machine that was removed cannot let itself in again this way.
func (k known) proof() (provider.Proof, error) {
	m := k.Machine
	if k.bundle == nil || k.revision.Spec.Provider != spec.ProviderNone {
		return provider.Proof{ID: m.ID}, nil
	}
	token, err := k.bundle.NewToken(m.Pool, m.ID, time.Now().Add(time.Hour))
	return provider.Proof{Token: token, Name: m.Name, Address: m.Address}, err
}
