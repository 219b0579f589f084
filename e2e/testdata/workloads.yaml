# On every Node, a pod that serves its own name and 1 MB.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 0
      containers:
      - name: web
        image: docker.io/library/busybox:1.35
        command:
        - sh
        - -c
        - |
          cd /tmp
          hostname >name
          yes "$(hostname)" | head -c 1048576 >big
          echo "serving as $(hostname)"
          httpd -f -p 8080 &
          trap exit TERM # or a reboot waits 90 s for it
          wait
---
# The test labels one of those pods.
apiVersion: v1
kind: Service
metadata: {name: chosen}
spec:
  type: NodePort
  selector: {chosen: "yes"}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
