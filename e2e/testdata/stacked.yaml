dns: {domain: example.test}
api: {names: [kube.example.test]}
certificates:
  lifetime: 168h
  subject: {organizationalUnit: "R&D, \"north\"", locality: Tromsø, country: NO}
etcd:
  flags: {quota-backend-bytes: 4294967296}
kubernetes:
  version: "1.37"
  flags:
    apiserver: {event-ttl: 4h}
    scheduler: {leader-elect-resource-name: 'lease.with-a.name'}
  kubelet: {maxPods: 60}
pools:
  - name: debian
    role: master
    count: 2
    os: debian
    cloudInit: |
      write_files:
        - {path: /etc/user-text, content: "it's \"quoted\": a\\b #c $HOME %n\nnaïve 日本\n"}
      runcmd: [touch /etc/user-ran]
  - name: fcos
    role: master
    count: 1
    os: fcos
    butane: &butane |
      storage:
        files:
          - path: /etc/user-text
            contents: {inline: "it's \"quoted\": a\\b #c $HOME %n\nnaïve 日本\n"}
      systemd:
        units:
          - name: user.service
            enabled: true
            contents: |
              [Service]
              ExecStart=/usr/bin/touch /etc/user-ran
              [Install]
              WantedBy=multi-user.target
  - name: tainted
    role: worker
    count: 1
    os: flatcar
    labels: {example.org/purpose: batch, node-role.kubernetes.io/batch: ""}
    taints: ["dedicated=batch:NoSchedule"]
    butane: *butane
  - name: plain
    role: worker
    count: 1 # grows
    os: ubuntu
