#!/bin/sh
# Makes a node of fresh mount, process and host-name namespaces, and holds it open until standard input ends.
#
# The node's root is a tmpfs. Of this machine it sees only the programs, read-only, so it can change nothing here.
set -eu
name=$1 root=$2 media=$3 shell=$4 kubectl=$5
rig=$(dirname "$0")

share() {
    if [ -d "$1" ]; then mkdir -p "$root$2"; else : >"$root$2"; fi
    mount --bind "$1" "$root$2"
    mount -o remount,bind,ro "$root$2"
}

mount -t tmpfs -o mode=755 node "$root"
cd "$root"
mkdir -p dev etc/rancher/rke2 etc/systemd/system old opt proc root run/systemd tmp tools/bin usr/local var/lib var/log
for folder in /bin /sbin /lib /lib64 /usr/bin /usr/sbin /usr/lib /usr/lib64; do
    if [ -L "$folder" ]; then
        ln -s "$(readlink "$folder")" ".$folder"
    elif [ -d "$folder" ]; then
        share "$folder" "$folder"
    fi
done
share "$rig" /rig
share "$media" /media
[ -z "$kubectl" ] || share "$kubectl" /tools/kubectl
for device in null zero urandom; do
    : >"dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mount -t proc proc proc
mount -t tmpfs settings proc/sys
mkdir proc/sys/vm proc/sys/kernel
echo 'root:x:0:0::/root:/bin/sh' >etc/passwd
echo 'root:x:0:' >etc/group
echo 'ID=rig' >etc/os-release
echo 0 >run/clock
hostname "$name"

# These are all the programs that the script finds.
for program in awk cat chmod cp cut df dirname du env grep gzip head id ln ls mkdir mktemp mv readlink rm sed sh \
    sha256sum sync tail tar touch tr uname; do
    case $shell-$program in
    busybox-*) target=busybox ;;
    dash-sh) target=dash ;;
    *) target=$program ;;
    esac
    target=$(command -v "$target") || { echo "$shell or $program is missing; scripts/test installs it" >&2 && exit 1; }
    ln -s "$(readlink -f "$target")" "tools/bin/$program"
done
ln -s "$(command -v mountpoint)" tools/bin/mountpoint

pivot_root . old
umount --lazy /old
echo ready
read -r _ || :
