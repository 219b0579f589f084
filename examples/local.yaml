# A cluster of containers on this Linux host. `ignitegen up` accepts every key here.
version: 1
name: sandbox
provider: local
local:
  internet: true # false seals the machines off
api:
  names: [kube.sandbox.test]
certificates:
  lifetime: 168h
  subject: {organizationalUnit: research, country: NO}
etcd:
  flags: {quota-backend-bytes: 4294967296}
kubernetes:
  version: "1.37" # the lock pins the newest patch
  flags:
    apiserver: {event-ttl: 4h}
  kubelet: {maxPods: 60}
pools:
  - name: control
    role: master
    count: 3 # etcd runs on these
    os: debian
    cloudInit: |
      #cloud-config
      write_files:
        - {path: /etc/motd, content: "Sandbox control plane\n"}
  - name: apps
    role: worker
    count: 2
    os: flatcar
    labels: {example.org/purpose: apps}
    butane: |
      storage:
        files:
          - path: /etc/sandbox-owner
            contents: {inline: research}
