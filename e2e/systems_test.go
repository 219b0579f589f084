//go:build e2e

package e2e

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A lab machine is Debian. These scripts give it those parts of other systems that the agent must deal with.
const (
	likeAnySystem = `
unit() { printf '[Service]\nExecStart=%s\nExecReload=/bin/touch /run/%s.reloaded\nRestart=always\n[Install]\nWantedBy=multi-user.target\n' "$2" "$1" >/usr/lib/systemd/system/$1.service; }
tar -xzf - -C /usr bin/containerd
unit containerd /usr/bin/containerd
mkdir -p /etc/containerd /etc/cni/net.d /opt/cni/bin /usr/lib/systemd/system/containerd.service.d
printf '[Service]\nExecStart=\nExecStart=/usr/bin/containerd --log-level=warn\n' >/usr/lib/systemd/system/containerd.service.d/10-theirs.conf
printf 'version = 3\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/etc/containerd/config.toml
unit docker '/bin/sleep infinity'
printf '[Socket]\nListenStream=/run/docker.sock\n[Install]\nWantedBy=sockets.target\n' >/usr/lib/systemd/system/docker.socket
echo '{"cniVersion": "1.0.0", "name": "old", "plugins": [{"type": "flannel"}]}' >/etc/cni/net.d/10-flannel.conflist
printf '#!/bin/sh\nexit 1\n' | install /dev/stdin /opt/cni/bin/bridge
ln -s /bin/false /opt/cni/bin/portmap
sha256sum /etc/containerd/config.toml /etc/cni/net.d/* /opt/cni/bin/* >/root/theirs
`
	// Its containerd runs, and its networkd takes any link but eth0.
	likeFlatcar = `
echo ID=flatcar >/usr/lib/os-release
mkdir /etc/flatcar; printf 'GROUP=beta\nREBOOT_STRATEGY=reboot\n' >/etc/flatcar/update.conf
unit locksmithd '/bin/sleep infinity'
printf '[Match]\nName=!eth0 lo\n[Network]\nLinkLocalAddressing=no\n' >/usr/lib/systemd/network/zz-default.network
systemctl mask systemd-networkd-wait-online
systemctl enable --now containerd docker.socket docker locksmithd systemd-networkd
`
	// Its containerd is stopped, but systemd has the unit in memory.
	likeCoreOS = `
printf 'ID=fedora\nVARIANT_ID=coreos\n' >/usr/lib/os-release
unit zincati '/bin/sleep infinity'
unit NetworkManager '/bin/sleep infinity'
systemctl enable containerd
systemctl enable --now docker.socket zincati NetworkManager
`
	sealUsr = "mount --bind /usr /usr; mount -o remount,bind,ro /usr"
)

func TestOtherSystems(t *testing.T) {
	c := newRack(t)
	c.write(t, rackSpec("10.250.0.10", "agent: {url: "+rackFiles+"/agents}\n"+rackKubernetes+`pools:
  - name: masters
    role: master
    count: 1
  - name: workers
    role: worker
    cloudInit: |
      # The agent's download waits until the machine looks like another system.
      write_files:
        - path: /etc/systemd/system/nodeagent-bootstrap.service.d/hold.conf
          content: "[Unit]\nConditionPathExists=/root/theirs\n"
`))
	flatcar := c.boot(t, "flatcar", "#cloud-config\n{}\n")
	coreOS := c.boot(t, "coreos", c.run("render", "--pool", "workers", "--format", "cloud-init").ok(t)+"\n")
	containerd := readFile(t, mirrored(t, "github.com/containerd/containerd/releases/download/*/*.tar.gz"))
	c.feed(flatcar, containerd, likeAnySystem+likeFlatcar+sealUsr).ok(t)
	c.feed(coreOS, containerd, likeAnySystem+likeCoreOS+sealUsr+"; systemctl start nodeagent-bootstrap").ok(t)

	agent := readFile(t, filepath.Join(filepath.Dir(ignitegen), "nodeagent-linux-"+runtime.GOARCH))
	c.feed(flatcar, agent, "install /dev/stdin /root/nodeagent").ok(t)
	c.feed(flatcar, c.run("bundle").ok(t), "/root/nodeagent join --role master --bundle /dev/stdin --timeout 3m").ok(t)
	eventually(t, "user_data to install the agent", func() error { return c.on(coreOS, "test -x /opt/bin/nodeagent").err() })
	c.on(coreOS, c.joinLine(t, "workers")).ok(t)
	c.up(t)

	t.Run("workloads", c.checkWorkloads)
	fit := func(t *testing.T) {
		for _, m := range c.machines {
			contains(t, c.on(m, "readlink /proc/$(systemctl show -P MainPID containerd)/exe").ok(t), "/opt/bin/nodeagent.d/")
			c.on(m, "sha256sum --check /root/theirs; test -x /opt/cni/bin/host-local").ok(t)
			check(t, c.on(m, "systemctl show -P ActiveState docker.socket docker locksmithd zincati | sort -u").says("inactive"))
			c.on(m, "systemctl start docker.socket").refused(t, "masked")
		}
	}
	t.Run("only our containerd runs, and other tools' files are as they were", fit)
	t.Run("reboots are held", func(t *testing.T) {
		check(t, c.on(flatcar, "cat /etc/flatcar/update.conf").says("GROUP=beta\nREBOOT_STRATEGY=off"))
		check(t, c.on(flatcar, "readlink /etc/extensions/{containerd,docker}-flatcar.raw").says("/dev/null\n/dev/null"))
		contains(t, c.on(coreOS, "cat /etc/zincati/config.d/*").ok(t), "enabled = false")
	})
	t.Run("network managers are told to keep off", func(t *testing.T) {
		contains(t, c.on(coreOS, "test -e /run/NetworkManager.reloaded; cat /etc/NetworkManager/conf.d/*").ok(t),
			"unmanaged-devices+=interface-name:pods0;interface-name:cni0;")
		c.on(flatcar, "ip link add theirs type bridge").ok(t)
		eventually(t, "networkd to take another link, and none of ours", func() error {
			return c.on(flatcar, `networkctl list --no-legend | awk '$5 != "unmanaged" {print $2}'`).says("theirs")
		})
	})
	t.Run("the sandbox image is pinned", c.checkSandboxPinned)
	t.Run("the tunnel is repaired", func(t *testing.T) {
		const look = "cat /sys/class/net/pods0/address; ip route show dev pods0; ip route show 169.254.64.43"
		before := c.on(coreOS, look).ok(t)
		for _, harm := range []string{"ip link set pods0 address 02:00:00:00:00:01", "ip route flush dev pods0; ip route del 169.254.64.43"} {
			c.on(coreOS, harm).ok(t)
			eventually(t, "repair after "+harm, func() error { return c.on(coreOS, look).says(before) })
		}
		c.checkTraffic(t)
	})
	t.Run("checksum offload is off", func(t *testing.T) {
		// ETHTOOL_GTXCSUM, through SIOCETHTOOL: the machines have no ethtool.
		const ask = `import array, fcntl, socket, struct, sys
for link in sys.argv[1:]:
    value = array.array("I", [0x16, 0])
    s = socket.socket()
    fcntl.ioctl(s, 0x8946, struct.pack("16sP16x", link.encode(), value.buffer_info()[0]))
    print(link, value[1])`
		check(t, c.feed(coreOS, ask, "ip link add plain type vxlan id 9 dstport 4789; python3 - pods0 plain").says("pods0 0\nplain 1"))
	})
	t.Run("a boot sets the kernel up with no help from the agent", func(t *testing.T) {
		c.on(coreOS, "systemctl disable nodeagent; echo 'net.ipv4.ip_forward = 0' >>/etc/sysctl.conf; ln -sf ../sysctl.conf /etc/sysctl.d/99-sysctl.conf;"+
			"echo 'net.bridge.bridge-nf-call-iptables = 0' >/etc/sysctl.d/50-theirs.conf; sync").ok(t)
		check(t, c.lab.PowerOff(t.Context(), coreOS.Name))
		check(t, c.lab.PowerOn(coreOS.Name))
		eventually(t, "containerd to start", func() error { return c.on(coreOS, "systemctl is-active containerd").err() })
		check(t, c.on(coreOS, "cat /proc/sys/net/{ipv4/ip_forward,bridge/bridge-nf-call-iptables} /etc/modules-load.d/nodeagent.conf").says("1\n1\nbr_netfilter"))
		c.on(coreOS, sealUsr+"; nodeagent join --role worker --timeout 3m").ok(t)
		fit(t)
		c.checkTraffic(t)
	})
}

// checkSandboxPinned looks for the label by which containerd keeps the kubelet's image collection off an image.
func (c *cluster) checkSandboxPinned(t *testing.T) {
	for _, m := range c.nodes() {
		pinned := c.on(m, `ctr -n k8s.io images list --quiet 'labels."io.cri-containerd.pinned"==pinned'`).ok(t)
		if !strings.Contains(pinned, "registry.k8s.io/pause") {
			t.Errorf("%s has pinned only %q", m.Name, pinned)
		}
	}
}
