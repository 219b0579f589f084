#cloud-config
write_files:
  - path: /etc/nodeagent/boot.json
    permissions: "0644"
    content: |
      {"version":1,"cluster":"0123456789abcdef","root":"-----BEGIN CERTIFICATE-----\ncm9vdA==\n-----END CERTIFICATE-----\n","provider":"local","pool":"workers","store":"http://169.254.169.253/store"}
  - path: /etc/nodeagent/bootstrap.sh
    permissions: "0755"
    content: |
      #!/bin/sh
      # Installs nodeagent. On failure, systemd runs this again.
      set -eu
      url='http://169.254.169.253/store/agents/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'
      want='aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'
      dir='/usr/local/bin'
      mkdir -p "$dir" 2>/dev/null && [ -w "$dir" ] || dir='/opt/bin'
      part=$dir/.nodeagent.part

      fail() {
        printf '%s\n  cause: %s\n  fix:   %s\n' "cannot install nodeagent from $url" "$1" "$2" >&2
        exit 1
      }
      digest() { sha256sum <"$1" | cut -c1-64; }
      get() {
        curl --disable --fail --silent --show-error --globoff \
          --connect-timeout 10 --speed-limit 1 --speed-time 20 "$@"
      }
      download() { get --noproxy '*' --output "$part" --url "$url"; }

      if ! [ -x "$dir/nodeagent" ] || [ "$(digest "$dir/nodeagent")" != "$want" ]; then
        trap 'rm -f "$part"' EXIT
        mkdir -p "$dir"
        rm -f "$part"
        fix="serve the pinned agent there"
        download || fix="check that this machine reaches that URL, and has room in $dir"
        [ -f "$part" ] || fail "the download failed" "$fix"
        got=$(digest "$part")
        [ "$got" = "$want" ] || fail "its sha256 is $got, but cluster.lock pins $want" "$fix"
        chmod 755 "$part"
        sync "$part"
        mv -f "$part" "$dir/nodeagent"
        sync "$dir"
      fi
      exec "$dir/nodeagent" join --role 'worker'
  - path: /etc/systemd/system/nodeagent-bootstrap.service
    permissions: "0644"
    content: |
      [Unit]
      Description=Install nodeagent
      ConditionPathExists=!/etc/systemd/system/nodeagent.service
      Wants=network-online.target
      After=network-online.target
      StartLimitIntervalSec=0

      [Service]
      Type=exec
      ExecStart=/bin/sh /etc/nodeagent/bootstrap.sh
      Restart=on-failure
      RestartSec=2

      [Install]
      WantedBy=multi-user.target
runcmd:
  - systemctl enable --now --no-block nodeagent-bootstrap.service
