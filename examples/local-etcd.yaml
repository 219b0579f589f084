# Three etcd members and no Kubernetes. `ignitegen etcd credentials` lets a client in.
version: 1
name: registry
provider: local
etcd:
  version: "3.7"
pools:
  - {name: members, role: etcd, count: 3}
