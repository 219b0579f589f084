package agent

import (
	"context"
	"os"

	"github.com/ignitegen/ignitegen/internal/roles"
)

// surroundings returns the step that downloads wait for: the mirror's name may be known only to the spec's own DNS servers.
func (a *Agent) surroundings(p *pass, in roles.Input) *step {
	return p.step("name servers", func(ctx context.Context) error { return a.host.Apply(ctx, roles.NameServers(in, readResolver())) })
}

func readResolver() roles.Resolver {
	system, _ := os.ReadFile(roles.ResolvConf)
	upstream, _ := os.ReadFile(roles.ResolvedUpstream)
	return roles.Resolver{System: string(system), ResolvedUpstream: string(upstream)}
}
