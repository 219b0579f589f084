# Readies a machine for kubeadm: the kubelet's unit, and a pod network like the product's.
# Arguments: this machine's address, then every machine's. A pod range is 10.208.LAST-BYTE.0/24.
self=$1
shift

ln -s /usr/local/bin/nodeagent.d/*/kubelet /usr/local/bin/
cat >/etc/systemd/system/kubelet.service <<END
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --node-ip=$self --config=/var/lib/kubelet/config.yaml \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
systemctl enable kubelet

echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
mac() { printf '02:00:00:00:00:%02x' "${1##*.}"; }
ip link add pods0 address "$(mac "$self")" up type vxlan id 1 dstport 8472 local "$self" dev eth0 nolearning
ip address add "10.208.${self##*.}.0/32" dev pods0
for peer; do
	[ "$peer" != "$self" ] || continue
	range=10.208.${peer##*.}.0
	bridge fdb add "$(mac "$peer")" dev pods0 dst "$peer"
	ip neighbour add "$range" lladdr "$(mac "$peer")" dev pods0
	ip route add "$range/24" via "$range" dev pods0 onlink
done
nft 'add table ip pods; add chain ip pods out { type nat hook postrouting priority srcnat; }'
nft 'add rule ip pods out ip saddr 10.208.0.0/14 ip daddr != 10.208.0.0/14 masquerade'
