# Droplets, with every address range and subject field spelt out.
version: 1
name: blog
provider: digitalocean
digitalocean:
  region: tor1
  cidr: 10.60.0.0/20 # must differ from the account's other VPCs
  nodeTokenEnv: DROPLET_READER_TOKEN
  sshKeys: ["aa:bb:cc:dd:ee:ff:00:11:22:33:44:55:66:77:88:99"]
dns:
  servers: [10.60.0.2, 10.60.0.3]
certificates:
  subject:
    streetAddress: 20 Sample Road
    locality: Toronto
    province: Ontario
    postalCode: M5V 0A1
    country: CA
kubernetes:
  version: "1.37"
  podCIDR: 10.64.0.0/18
  serviceCIDR: 10.65.0.0/22
  clusterDNS: 10.65.0.53
  clusterDomain: blog.internal
pools:
  - {name: control, role: master, size: s-2vcpu-4gb}
  - {name: apps, role: worker, count: 2, size: s-4vcpu-8gb}
