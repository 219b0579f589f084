package spec

import (
	"fmt"
	"net/netip"
	"slices"
)

// Pool is a set of machines that are alike.
type Pool struct {
	Name  string `json:"name"`
	Role  Role   `json:"role"`
	Count int    `json:"count"`
	Max   int    `json:"max,omitempty"`
	OS    OS     `json:"os,omitempty"`
	Arch  Arch   `json:"arch"`

	Labels    map[string]string `json:"labels,omitempty"`
	Taints    []Taint           `json:"taints,omitempty"`
	Butane    string            `json:"butane,omitempty"`
	CloudInit string            `json:"cloudInit,omitempty"`

	Channel         string   `json:"channel,omitempty"`
	Image           Image    `json:"image,omitzero"`
	Size            string   `json:"size,omitempty"`
	Spot            bool     `json:"spot,omitempty"`
	Disk            Disk     `json:"disk,omitzero"`
	Zones           []string `json:"zones,omitempty"`
	Subnets         Subnets  `json:"subnets,omitzero"`
	PublicIP        *bool    `json:"publicIP,omitempty"`
	SecurityGroups  []string `json:"securityGroups,omitempty"`
	Open            []Open   `json:"open,omitempty"`
	TargetGroups    []string `json:"targetGroups,omitempty"`
	PodMetadata     bool     `json:"podMetadata,omitempty"`
	Policies        []string `json:"policies,omitempty"`
	InstanceProfile string   `json:"instanceProfile,omitempty"`
}

// Role is what a machine does.
type Role string

// The roles.
const (
	RoleEtcd   Role = "etcd"
	RoleMaster Role = "master"
	RoleWorker Role = "worker"
)

// ControlPlane reports whether machines of this role hold the bundle.
func (r Role) ControlPlane() bool { return r == RoleEtcd || r == RoleMaster }

// Node reports whether machines of this role are Kubernetes Nodes.
func (r Role) Node() bool { return r == RoleMaster || r == RoleWorker }

// OS is a machine's operating system.
type OS string

// The operating systems.
const (
	Flatcar OS = "flatcar"
	FCOS    OS = "fcos"
	Ubuntu  OS = "ubuntu"
	Debian  OS = "debian"
)

// UsesIgnition reports whether the system boots through Ignition, not cloud-init.
func (o OS) UsesIgnition() bool { return o == Flatcar || o == FCOS }

// BinDir is a directory on root's PATH that is writable, and from which programs may run.
func (o OS) BinDir() string {
	if o == Flatcar {
		return "/opt/bin"
	}
	return "/usr/local/bin"
}

// Arch is a processor architecture, as Go and upstream's downloads name it.
type Arch string

// The architectures.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// Taint is typed as key=value:Effect or key:Effect, and stored that way too.
type Taint struct {
	Key, Value, Effect string
}

// Image picks a machine image: by id, or by owner and name.
type Image struct {
	ID    string `json:"id,omitempty"`
	Owner string `json:"owner,omitempty"`
	Name  string `json:"name,omitempty"`
}

// Disk is a machine's root volume.
type Disk struct {
	Type string `json:"type,omitempty"`
	GiB  int    `json:"gib,omitempty"`
	IOPS int    `json:"iops,omitempty"`
}

// Subnets picks subnets: by id, or by tags.
type Subnets struct {
	IDs  []string          `json:"ids,omitempty"`
	Tags map[string]string `json:"tags,omitempty"`
}

// Open is a firewall rule that lets traffic in.
type Open struct {
	Ports    string         `json:"ports,omitempty"`
	Protocol string         `json:"protocol"`
	From     []netip.Prefix `json:"from"`
}

// Pool returns the pool of that name.
func (s *Spec) Pool(name string) (Pool, bool) {
	for _, pool := range s.Pools {
		if pool.Name == name {
			return pool, true
		}
	}
	return Pool{}, false
}

// Count returns how many machines of a role the pools ask for.
func (s *Spec) Count(role Role) int {
	total := 0
	for _, pool := range s.Pools {
		if pool.Role == role {
			total += pool.Count
		}
	}
	return total
}

// Expected returns how many machines a pool has or may get. One that the user fills has at least one.
func (s *Spec) Expected(pool Pool) int {
	if s.MakesMachines() {
		return max(pool.Count, pool.Max)
	}
	return max(pool.Count, 1)
}

// HasRole reports whether any pool has the role, even an empty one.
func (s *Spec) HasRole(role Role) bool {
	for _, pool := range s.Pools {
		if pool.Role == role {
			return true
		}
	}
	return false
}

// EtcdRole is the role whose machines run etcd.
func (s *Spec) EtcdRole() Role {
	if s.HasRole(RoleEtcd) {
		return RoleEtcd
	}
	return RoleMaster
}

// MachineName names a pool's machine, counting from zero.
func (s *Spec) MachineName(pool Pool, index int) string {
	return fmt.Sprintf("%s-%s-%02d", s.Name, pool.Name, index)
}

// Arches returns the architectures that the pools use, sorted.
func (s *Spec) Arches() []Arch { return s.archesOf(func(Role) bool { return true }) }

func (s *Spec) archesOf(wanted func(Role) bool) []Arch {
	var arches []Arch
	for _, pool := range s.Pools {
		if wanted(pool.Role) {
			arches = append(arches, pool.Arch)
		}
	}
	slices.Sort(arches)
	return slices.Compact(arches)
}
