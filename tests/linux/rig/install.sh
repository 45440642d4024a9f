#!/bin/sh
# A stand-in for RKE2's install.sh, for a folder of artifacts. It does what the manual says of that script.
set -eu
if rpm -q rke2-common >/dev/null 2>&1; then
    echo "This node has RPMs: run rke2-uninstall.sh first" >&2
    exit 1
fi
prefix=${INSTALL_RKE2_TAR_PREFIX-}
if [ -z "$prefix" ]; then
    prefix=/usr/local
    ! mountpoint -q /usr/local || prefix=/opt/rke2
fi
cd "$INSTALL_RKE2_ARTIFACT_PATH"
grep rke2.linux-amd64.tar.gz sha256sum-amd64.txt | sha256sum -c >/dev/null
if [ -f rke2-images.linux-amd64.tar.zst ]; then
    images=${INSTALL_RKE2_AGENT_IMAGES_DIR:-/var/lib/rancher/rke2/agent/images}
    mkdir -p "$images"
    for archive in rke2-images.linux-amd64.tar.zst rke2-images-*.linux-amd64*; do
        [ ! -f "$archive" ] || cp "$archive" "$images"
    done
fi
mkdir -p "$prefix"
tar -xzf rke2.linux-amd64.tar.gz -C "$prefix"
[ ! -e /etc/faults/install ] || exit 1
if [ "$prefix" != /usr/local ]; then
    sed -i "s|/usr/local|$prefix|" "$prefix"/lib/systemd/system/*.service
    mv "$prefix"/lib/systemd/system/*.service /etc/systemd/system
fi
systemctl daemon-reload
