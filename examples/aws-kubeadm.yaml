# Only workers: the control plane and the pod network belong to a cluster that kubeadm set up.
# `kubeadm token create --print-join-command` shows the server, the hash and the token.
version: 1
name: overflow
provider: aws
aws:
  region: us-west-2
  vpc: vpc-0aaaabbbbccccdddd
kubernetes:
  version: 1.35.12
  network: none
  kubeadm:
    server: kube.example.org:6443
    caCertHash: sha256:aaaabbbbccccddddaaaabbbbccccddddaaaabbbbccccddddaaaabbbbccccdddd
    tokenEnv: JOIN_TOKEN # the variable's name, never the token
pools:
  - {name: extra, role: worker, count: 1, max: 8, os: debian, size: m7i.xlarge}
