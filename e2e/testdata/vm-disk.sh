#!/bin/sh
# Builds a Debian 12 virtual machine in the new directory $1, from the apt sources that follow.
# It is put together like a cloud image, plus nft for kube-proxy, and what provider local asks for.
set -eu
umask 022
PATH=$PATH:/usr/sbin:/sbin
mkdir "$1"
cd "$1"
shift

mmdebstrap --variant=minbase \
	--include=linux-image-cloud-amd64,zstd,systemd,systemd-sysv,systemd-resolved,libpam-systemd,udev,dbus \
	--include=cloud-init,netplan.io,openssh-server,sudo,curl,ca-certificates,iproute2,e2fsprogs \
	--include=nftables,runc,slirp4netns \
	bookworm root "$@"

cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
rm -f root/etc/hostname root/etc/ssh/ssh_host_*
: >root/etc/machine-id
echo LANG=C.UTF-8 >root/etc/default/locale
ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
printf '127.0.0.1 localhost\n::1 localhost\n' >root/etc/hosts
printf 'LABEL=root / ext4 defaults 0 1\nLABEL=swap none swap defaults 0 0\n' >root/etc/fstab
# cloud-init must ask no metadata service.
echo 'datasource_list: [NoCloud]' >root/etc/cloud/cloud.cfg.d/99-seed.cfg

mke2fs -q -t ext4 -L root -d root root.img 16G
rm -r root
truncate -s 1G swap.img
chmod 600 swap.img
mkswap -q -L swap swap.img
