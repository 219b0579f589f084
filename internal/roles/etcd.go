package roles

import (
	"fmt"
	"path"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/units"
)

// Paths that units/etcd.service names too.
const (
	EtcdDataDir        = "/var/lib/etcd"
	EtcdFirstStartPath = "/run/nodeagent/etcd-first-start"
)

// Etcd is an etcd member. Which cluster it founds or joins is not part of the
// plan: package etcd grants that, once.
func Etcd(in Input) host.Plan {
	const unit, peerCA = "etcd.service", "/etc/etcd/pki/peer-ca.crt"
	item, dir := in.download(spec.ProgramEtcd, "etcd", true)
	dir = path.Join(dir, fmt.Sprintf("etcd-v%s-linux-%s", in.Lock.Programs[spec.ProgramEtcd].Version, in.Pool.Arch))
	clientURL, peerURL := httpsURL(in.Machine.Address, api.EtcdClientPort), httpsURL(in.Machine.Address, api.EtcdPeerPort)
	flags := spec.Flags{
		"name":                        in.Machine.Name,
		"data-dir":                    EtcdDataDir,
		"listen-client-urls":          clientURL + "," + httpsURL(loopback, api.EtcdClientPort),
		"advertise-client-urls":       clientURL,
		"listen-peer-urls":            peerURL,
		"initial-advertise-peer-urls": peerURL,
		"client-cert-auth":            "true",
		"trusted-ca-file":             EtcdCAPath,
		"cert-file":                   CertificatePath(pki.EtcdServer),
		"key-file":                    CertificatePath(pki.EtcdServer),
		"client-cert-file":            CertificatePath(pki.AgentEtcd),
		"client-key-file":             CertificatePath(pki.AgentEtcd),
		"peer-client-cert-auth":       "true",
		"peer-trusted-ca-file":        peerCA,
		"peer-cert-file":              CertificatePath(pki.EtcdMember),
		"peer-key-file":               CertificatePath(pki.EtcdMember),
		// Learners are promoted in pairs, and all of a new cluster's may be waiting.
		"max-learners": "8",
	}
	if in.Spec.Kubernetes == nil {
		// With no API server to compact it, history would fill the quota.
		flags["auto-compaction-retention"] = "1h"
	}
	etcdctl := struct{ Program, CA, Pair string }{path.Join(dir, "etcdctl"), EtcdCAPath, CertificatePath(pki.AgentEtcd)}
	return host.Plan{
		Artifacts:    []artifact.Item{item},
		Certificates: in.certificates(pki.EtcdServer, pki.EtcdMember),
		Links:        []host.Link{{Path: path.Join(in.BinDir, "etcdutl"), Target: path.Join(dir, "etcdutl")}},
		Files: []host.File{
			public(peerCA, in.Bundle.Trust(pki.EtcdPeer)),
			{Path: path.Join(in.BinDir, "etcdctl"), Mode: 0o755, Data: render("etcdctl.sh", etcdctl)},
		},
		Unit: host.Unit{Name: unit, Text: units.Text(unit, command(path.Join(dir, "etcd"), flags, in.Spec.Etcd.Flags)...)},
	}
}
