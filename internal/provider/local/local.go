// Package local is provider local, as its machines see it.
package local

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/provider/ec2meta"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// The tags that a machine is made with, beside Name.
const (
	PoolTag = "ignitegen-pool"
	RoleTag = "ignitegen-role"
)

// InventoryKey is where the store offers the lab's inventory, which stands in for a cloud's API.
const InventoryKey = "inventory"

// Provider implements provider.Provider.
type Provider struct {
	Metadata *ec2meta.Client
	Store    store.Store
}

// Self implements provider.Provider. The address is the one that metadata
// names: a machine's links may also carry public and private-looking others.
func (p Provider) Self(ctx context.Context) (self provider.Machine, err error) {
	var private, role string
	for path, value := range map[string]*string{
		"instance-id":              &self.ID,
		"local-ipv4":               &private,
		"tags/instance/Name":       &self.Name,
		"tags/instance/" + PoolTag: &self.Pool,
		"tags/instance/" + RoleTag: &role,
	} {
		if *value, err = p.Metadata.Required(ctx, path); err != nil {
			return self, err
		}
	}
	self.Role = spec.Role(role)
	if self.Address, err = netip.ParseAddr(private); err != nil {
		return self, fmt.Errorf("instance metadata local-ipv4 is no address: %w", err)
	}
	public, err := p.Metadata.Optional(ctx, "public-ipv4")
	if err != nil {
		return self, err
	}
	if err := self.PublicAddress.UnmarshalText([]byte(public)); err != nil {
		return self, fmt.Errorf("instance metadata public-ipv4 is no address: %w", err)
	}
	return self, nil
}

// Machines implements provider.Provider.
func (p Provider) Machines(ctx context.Context) ([]provider.Machine, error) {
	machines, _, err := store.GetJSON[[]provider.Machine](ctx, p.Store, InventoryKey)
	return machines, err
}

// Verify implements provider.Provider: the inventory must have that id at that address.
func (p Provider) Verify(ctx context.Context, proof provider.Proof, from netip.Addr) (provider.Machine, error) {
	machines, err := p.Machines(ctx)
	if err != nil {
		return provider.Machine{}, err
	}
	for _, m := range machines {
		if m.ID == proof.ID && m.Address == from {
			return m, nil
		}
	}
	return provider.Machine{}, fmt.Errorf("%w: the lab has no machine %q at %s", provider.ErrUnproven, proof.ID, from)
}
