package roles

import (
	"net/netip"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// Addons is the manifest that every cluster needs: its role bindings and CoreDNS.
func Addons(revision *spec.Revision) string {
	s := &revision.Spec
	// CoreDNS may always run on the masters, so that it has a home whatever the taints.
	var masterTaints []spec.Taint
	homes := 0
	for _, pool := range s.Pools {
		if pool.Role == spec.RoleMaster {
			masterTaints = append(masterTaints, pool.Taints...)
		}
		if pool.Role == spec.RoleMaster || pool.Role == spec.RoleWorker && len(pool.Taints) == 0 {
			homes += s.Expected(pool)
		}
	}
	return render("addons.yaml", struct {
		*spec.Kubernetes
		AdminGroup, KubeletCaller, Image string
		Replicas                         int
		MasterTaints                     []spec.Taint
		Servers                          []netip.Addr
	}{
		s.Kubernetes, pki.AdminGroup, pki.KubeletCaller, revision.Lock.Images[spec.ProgramCoreDNS].Reference(),
		min(homes, 2), masterTaints, s.DNS.Servers,
	})
}
