# The hub has no DHCP server. Container machines count up from 10.250.0.10.
version: 2
ethernets:
  wired:
    match: {name: "e*"}
    addresses: [10.250.0.200/24]
    routes: [{to: 0.0.0.0/0, via: 10.250.0.1}]
    nameservers: {addresses: [10.250.0.1]}
