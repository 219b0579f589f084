#!/bin/sh
# `make demo` and `make demo-down`. Run it from the repository's root.
set -eu

spec=demo/cluster.yaml
image=docker.io/library/busybox:1.35
sudo=$([ "$(id -u)" = 0 ] || echo sudo)

fail() {
	echo "$1" >&2
	exit 1
}
ignitegen() { $sudo bin/ignitegen -f $spec "$@"; }
kubectl() { demo/kubectl --kubeconfig demo/.ignitegen/kubeconfig --cache-dir demo/.ignitegen/cache "$@"; }

check_host() {
	[ "$(uname -s)" = Linux ] || fail "The demo's machines are Linux containers: run it in a Linux VM."
	command -v go >/dev/null || fail "The demo needs Go: install it from https://go.dev/dl/"
	command -v curl >/dev/null || fail "The demo needs curl: install it with your system's package manager."
	[ -z "$sudo" ] || command -v sudo >/dev/null || fail "Only root can start the demo's machines: install sudo, or run this as root."
	free=$(awk '/^MemAvailable:/ {print int($2 / 1024)}' /proc/meminfo)
	[ -e $spec ] || [ "$free" -ge 2000 ] || fail "The demo needs 2000 MB of memory, and $free MB are free: close something."
}

# A demo that exists keeps its source.
uses_mirror() {
	if [ -e $spec ]; then
		grep -q '^mirror:' $spec
	else
		! curl --fail --silent --location --max-time 5 --output /dev/null https://dl.k8s.io/release/stable.txt
	fi
}

announce() {
	echo "The demo runs Kubernetes on three container machines on this host, as root. It will:"
	# shellcheck disable=SC2086 # a list of words
	packages=$(scripts/packages.sh missing $needs)
	[ -z "$packages" ] || echo "  - install with apt-get: $packages (under a minute)"
	echo "  - build bin/ (the first time, 2 to 5 minutes)"
	if [ "$needs" = lab ]; then
		echo "  - download Kubernetes from upstream (about 900 MB)"
	else
		echo "  - build Kubernetes from source into ~/.cache/ignitegen, since upstream's downloads"
		echo "    cannot be reached (the first time, 7 to 15 minutes and 8 GB of disk)"
	fi
	echo "  - build the machines' Debian root in /var/cache/ignitegen (the first time, a minute)"
	echo "  - start the cluster, in /var/lib/ignitegen and demo/ (about 15 seconds, plus downloads)"
	echo
}

up() {
	check_host
	needs=lab mirror=
	if uses_mirror; then needs="lab mirror"; fi
	announce
	# shellcheck disable=SC2086 # a list of words
	scripts/packages.sh install $needs
	make --silent build
	[ "$needs" = lab ] || mirror=$(make --silent mirror)

	mkdir -p demo
	[ -e $spec ] || bin/ignitegen -f $spec init --name demo --mirror "$mirror" 2>/dev/null
	bin/ignitegen -f $spec lock >/dev/null
	ignitegen up --yes

	# The master's kubectl is verified, and suits the cluster.
	ignitegen ssh demo-masters-00 -- cat /usr/local/bin/kubectl >demo/kubectl
	chmod +x demo/kubectl
	if [ -n "$mirror" ]; then
		for worker in demo-workers-00 demo-workers-01; do
			cat "$mirror"/docker.io/library/busybox/*/linux-*.tar |
				ignitegen ssh $worker -- 'CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1 ctr -n k8s.io images import -' >/dev/null
		done
	fi

	echo
	kubectl delete pod hello --ignore-not-found --now >/dev/null
	kubectl run hello --image $image --restart Never -- \
		sh -c 'nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo "Hello from a pod, which has resolved cluster DNS."'
	kubectl wait pod hello --for jsonpath='{.status.phase}'=Succeeded --timeout 3m >/dev/null ||
		fail "The pod did not finish: $(kubectl describe pod hello)"
	kubectl logs hello
	cat <<END

Try:
  export KUBECONFIG="\$PWD/demo/.ignitegen/kubeconfig"
  demo/kubectl get nodes
  ${sudo:+sudo }bin/ignitegen -f $spec status
  ${sudo:+sudo }bin/ignitegen -f $spec ssh demo-workers-00
  bin/ignitegen -f $spec render --pool masters
  make demo-down
END
}

down() {
	if [ -e demo/cluster.lock ] || [ -e demo/.ignitegen/bundle.json ]; then
		[ -x bin/ignitegen ] || make --silent build
		said=$(ignitegen down --yes 2>&1) || fail "$said"
	fi
	rm -rf demo
	echo "The demo's cluster and demo/ are gone. Installed packages stay, and so do the caches that"
	echo "make the next demo quick: /var/cache/ignitegen and ~/.cache/ignitegen may be deleted."
}

"$1"
