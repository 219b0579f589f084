kubernetes:
  version: "1.37"
pools:
  - name: masters
    role: master
    cloudInit: &odd |
      bootcmd:
        # The private address is on eth1. The default route is eth0's, which has a public and an anchor address.
        - |
          set -e
          last=$(hostname -i | cut -d. -f4)
          ip link set eth0 down
          ip link set eth0 name eth1 mtu 9001 up
          ip link add eth0 up type veth peer name nowhere
          ip link set nowhere up
          ip address add 10.17.0.$last/16 dev eth0
          ip address add 203.0.113.$last/24 dev eth0
          ip route replace default via 203.0.113.1
          ip route add 169.254.169.0/24 via 10.250.0.1
        # The only DNS server in resolv.conf is 127.0.0.53.
        - |
          printf '[Resolve]\nDNS=10.250.0.1\n' >/etc/systemd/resolved.conf
          ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
          systemctl start systemd-resolved
        - systemctl set-environment HTTP_PROXY=http://10.250.0.1:3128 HTTPS_PROXY=http://10.250.0.1:3128 NO_PROXY=
  - name: workers
    role: worker
    cloudInit: *odd
