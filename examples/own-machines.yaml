# Servers in an office that reaches the internet only through a proxy.
# Each is set up by running `nodeagent join` on it.
version: 1
name: office
provider: none
none:
  servers: [198.51.100.21, 198.51.100.22, 198.51.100.23]
mirror: https://downloads.example.org/mirror
agent:
  url: https://downloads.example.org/agents
proxy:
  https: http://gateway.example.org:8080
  exclude: [.example.org]
trust: [office-root.pem]
registries:
  docker.io: {mirror: "https://images.example.org", credentialsEnv: IMAGES_LOGIN}
backups:
  to: /srv/etcd-backups
kubernetes:
  version: "1.37"
  addons: [manifests/ingress.yaml]
pools:
  - {name: control, role: master, count: 3}
  - {name: apps, role: worker}
