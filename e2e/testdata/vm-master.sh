#!/bin/sh
# Gives a container machine the settings that it needs, and that the spec would give to every Node.
# Each program runs by the agent's own command, with one more flag.
set -eu
mkdir -p /etc/container/kubelet.d
cd /etc/container

cat >kubelet.d/disk.conf <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
END

cat >start <<'END'
#!/bin/sh
set -eu
case $1 in
kubelet)
	flag=--config-dir=/etc/container/kubelet.d
	;;
kube-proxy)
	flag=--config=/etc/container/kube-proxy.yaml
	echo 'conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}' |
		cat /etc/kubernetes/kube-proxy.yaml - >"${flag#*=}"
	;;
containerd)
	flag=--config=/etc/container/containerd.toml
	sed '/^restrict_oom_score_adj/s/false/true/' /etc/containerd/nodeagent.toml >"${flag#*=}"
	;;
esac
eval "exec $(sed -n '/^ExecStart=/{s///; :more; p; /\\$/{n; b more}}' "/etc/systemd/system/$1.service") $flag"
END
chmod +x start

# The name sorts after that of the agent's own drop-in.
for program in kubelet kube-proxy containerd; do
	mkdir -p /etc/systemd/system/$program.service.d
	printf '[Service]\nExecStart=\nExecStart=/etc/container/start %s\n' $program >/etc/systemd/system/$program.service.d/zzz-container.conf
done
