dns: {domain: example.test, servers: [10.250.0.1]}
api: {names: [kube.example.test]}
certificates:
  key: rsa-2048
kubernetes:
  version: "1.37"
  podCIDR: 172.20.0.0/20
  serviceCIDR: 172.21.0.0/24
  clusterDomain: cluster.example
  flags:
    apiserver: {event-ttl: 4h}
  kubelet: {maxPods: 60}
pools:
  - name: etcd
    role: etcd
    count: 3
    os: flatcar
  - name: masters
    role: master
    count: 3
    os: ubuntu
  - name: tainted
    role: worker
    count: 1
    os: fcos
    labels: {example.org/purpose: batch, node-role.kubernetes.io/batch: ""}
    taints: ["dedicated=batch:NoSchedule"]
  - name: plain
    role: worker
    count: 1 # grows
    os: ubuntu
    # As on a stock Ubuntu.
    cloudInit: |
      bootcmd:
        - ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
        - systemctl start systemd-resolved
