# Terraform owns the machines, and passes each the output of `ignitegen render --pool POOL`.
version: 1
name: edge
provider: aws
machines: external
aws:
  region: eu-north-1
kubernetes:
  version: "1.37"
pools:
  - {name: control, role: master, count: 3}
  - {name: apps, role: worker, os: ubuntu} # as many as Terraform makes
