# A pod network that arrives as flannel's host-gw does: a pod on each Node adds
# routes and a CNI configuration, which relies on upstream's plugins.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 0
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
      - name: network
        image: docker.io/library/busybox:1.35
        securityContext: {capabilities: {add: [NET_ADMIN]}}
        volumeMounts: [{name: cni, mountPath: /cni}]
        env: [{name: SELF, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
        command:
        - sh
        - -ec
        - |
          for peer in 10.250.0.10 10.250.0.11; do
            [ $peer = $SELF ] || ip route replace 10.208.${peer##*.}.0/24 via $peer
          done
          cat >/cni/new <<END
          {"cniVersion": "1.0.0", "name": "pods", "plugins": [{
            "type": "bridge", "bridge": "cni0", "mtu": 1450, "isDefaultGateway": true, "hairpinMode": true,
            "ipam": {"type": "host-local", "dataDir": "/run/cni/addresses", "subnet": "10.208.${SELF##*.}.0/24"}}]}
          END
          mv /cni/new /cni/20-network.conflist
          trap exit TERM
          sleep 3600 &
          wait
