#!/bin/sh
# Turns the Debian root in $1 into the disk image of a lab machine.
set -eu
cd "$1"

for unit in getty.target console-getty.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount \
	systemd-modules-load.service systemd-firstboot.service systemd-pstore.service systemd-journald-audit.socket \
	systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-udev-trigger.service \
	sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
	apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer; do
	ln -sf /dev/null "etc/systemd/system/$unit"
done

# Off unless user_data turns it on, since it would replace resolv.conf.
rm -f etc/systemd/system/*.wants/systemd-resolved.service etc/systemd/system/dbus-org.freedesktop.resolve1.service

# With no machine id, the first boot applies presets, which is how Ignition enables units.
rm -f etc/machine-id var/lib/dbus/machine-id etc/hostname etc/resolv.conf
printf 'enable cloud-*.service\ndisable *\n' >lib/systemd/system-preset/50-lab.preset

mkdir -p etc/systemd/journald.conf.d
printf '[Journal]\nReadKMsg=no\n' >etc/systemd/journald.conf.d/lab.conf

cat >etc/cloud/cloud.cfg.d/99-lab.cfg <<'END'
datasource_list: [NoCloud]
network: {config: disabled}
locale: "false"
resize_rootfs: false
growpart: {mode: "off"}
grub_dpkg: {enabled: false}
END

# A login shell must not lose /opt/bin, where programs go on Flatcar.
echo 'PATH=$PATH:/opt/bin' >etc/profile.d/lab.sh

mkdir -p usr/lib/lab
ln -s /bin/true usr/lib/lab/setfiles
cat >usr/lib/lab/init <<'END'
#!/bin/sh
# Does the work of an initramfs.
set -eu
# Of /proc/sys, only net is the machine's own. The rest is read-only, or a stand-in.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for file in $(find /run/lab/sys -type f); do
	mount --bind "$file" "/proc/sys/${file#/run/lab/sys/}"
done
mount --make-rshared /
if [ -e /ignition.firstboot ]; then
	# Ignition always relabels, so it needs an SELinux config and a setfiles.
	mkdir -p /etc/selinux
	printf 'SELINUX=disabled\nSELINUXTYPE=none\n' >/etc/selinux/config
	for stage in fetch files; do
		PATH=/usr/lib/lab:$PATH /usr/lib/dracut/modules.d/30ignition/ignition \
			-platform aws -stage $stage -root / -log-to-stdout
	done
	rm /etc/selinux/config /ignition.firstboot
fi
exec /lib/systemd/systemd
END
chmod +x usr/lib/lab/init
