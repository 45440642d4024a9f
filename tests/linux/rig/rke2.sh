#!/bin/sh
# A stand-in for RKE2: RELEASE server|agent|etcd-snapshot|work ...
#
# On a node with /tools/kubectl, it imports into real containerd and reports to a real API server. On any other, it only
# notes what it would have done. A file in /etc/faults makes it misbehave.
set -eu
export LC_ALL=C PATH=/usr/bin:/bin:/tools/bin
release=$1 command=$2
tag=$(echo "$release" | tr + -)
name=$(uname -n)
data=$(sed -n 's/^data-dir: //p' /etc/rancher/rke2/config.yaml)
data=${data:-/var/lib/rancher/rke2}
socket=/run/k3s/containerd/containerd.sock
has_cluster() { [ -f /tools/kubectl ]; }

# PATH JSON
apply() {
    curl --silent --fail-with-body --insecure --noproxy '*' --output /run/answer --request PATCH --data "$2" \
        --header 'Authorization: Bearer admin' --header 'Content-Type: application/apply-patch+yaml' \
        "https://127.0.0.1:6443$1?fieldManager=rig&force=true" || { cat /run/answer >&2 && exit 1; }
}

# FILE TOKEN
write_kubeconfig() {
    cat >"$1" <<END
{ "apiVersion": "v1", "kind": "Config", "current-context": "it",
  "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it" } }],
  "clusters": [{ "name": "it", "cluster": { "server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true } }],
  "users": [{ "name": "it", "user": { "token": "$2" } }] }
END
}

start_containerd() {
    [ ! -S "$socket" ] || return 0
    cat >/run/containerd.toml <<END
version = 2
root = "/var/lib/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "$socket"
END
    containerd --config /run/containerd.toml </dev/null >/var/log/containerd 2>&1 &
    until ctr --address "$socket" version >/dev/null 2>&1; do
        kill -0 $!
        sleep 0.05
    done
}

# In the order of their names, and only those that are new since the start.
import_archives() {
    for archive in "$data/agent/images"/*.tar.zst; do
        ! grep -qxF "$archive" /run/rke2/imported || continue
        echo "$archive" >>/run/rke2/imported
        [ ! -e /etc/faults/import ] || continue
        zstd -dc "$archive" | ctr --address "$socket" -n k8s.io images import --no-unpack --all-platforms -
    done
}

start() {
    [ ! -e "/etc/faults/exits-$tag" ] || exit 1
    zstd -dc "$data/agent/images"/*.tar.zst | grep -qaF "$RUNTIME"
    folder=$data/data/$tag-0123456789ab/bin
    mkdir -p "$folder" /run/rke2
    ln -sfn "$folder" "$data/bin"
    echo "$release" >/run/rke2/release
    echo 0 >/run/rke2/age
    : >/run/rke2/imported
    echo "start $release" >>/var/log/events
    [ "$command" = agent ] || mkdir -p "$data/server/db/etcd"
    if has_cluster; then
        ln -sf /tools/kubectl /usr/bin/ctr "$folder"
        write_kubeconfig "$data/agent/kubelet.kubeconfig" "$name"
        [ "$command" = agent ] || write_kubeconfig /etc/rancher/rke2/rke2.yaml admin
        start_containerd
        import_archives
    else
        ln -sf /rig/kubectl.sh "$folder/kubectl"
    fi
}

report_node() {
    labels='"kubernetes.io/os": "linux"'
    [ "$1" = agent ] || labels="$labels"', "node-role.kubernetes.io/control-plane": "true"'
    images=$(ctr --address "$socket" -n k8s.io images list --quiet | sed 's/.*/{ "names": ["&"], "sizeBytes": 1000 }/' | paste -sd ,)
    node="\"apiVersion\": \"v1\", \"kind\": \"Node\", \"metadata\": { \"name\": \"$name\", \"labels\": { $labels } }"
    [ "$age" -gt 1 ] || apply "/api/v1/nodes/$name" "{ $node }"
    apply "/api/v1/nodes/$name/status" "{ $node, \"status\": { $ready, \"images\": [$images],
        \"nodeInfo\": { \"kubeletVersion\": \"$release\", \"operatingSystem\": \"linux\", \"architecture\": \"amd64\" } } }"
    apply "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$name" "{ \"apiVersion\": \"coordination.k8s.io/v1\",
        \"kind\": \"Lease\", \"metadata\": { \"name\": \"$name\" }, \"spec\": { \"renewTime\": \"$(date -u +%FT%T.%6NZ)\" } }"
}

report_static_pod() {
    pod='"apiVersion": "v1", "kind": "Pod", "metadata": { "name": "kube-apiserver-'$name'", "labels": { "tier": "control-plane" } }'
    path=/api/v1/namespaces/kube-system/pods/kube-apiserver-$name
    apply "$path" "{ $pod, \"spec\": { \"nodeName\": \"$name\",
        \"containers\": [{ \"name\": \"it\", \"image\": \"index.docker.io/rancher/hardened-kubernetes:$tag\" }] } }"
    apply "$path/status" "{ $pod, \"status\": { $ready } }"
}

# Until its first turn the cluster shows the old kubelet's report, and the old API server lives for one turn more.
work() {
    has_cluster && [ ! -e /etc/faults/kubelet ] || return 0
    age=$(($(cat /run/rke2/age) + 1))
    echo "$age" >/run/rke2/age
    ready='"conditions": [{ "type": "Ready", "status": "True" }]'
    import_archives
    report_node "$1"
    [ "$1" = agent ] || [ "$age" -ne 2 ] || report_static_pod
}

case "$command $*" in
etcd-snapshot*" save --name "*" --data-dir $data")
    [ ! -e /etc/faults/snapshot ]
    mkdir -p "$data/server/db/snapshots"
    cp /run/rke2/release "$data/server/db/snapshots/$5-$name-$(cat /run/clock)"
    echo snapshot >>/var/log/events
    ;;
server*--cluster-reset-restore-path=*)
    for argument; do :; done
    echo "restore $(cat "${argument#*=}") with $release" >>/var/log/events
    ;;
server* | agent*) start ;;
work*) work "$3" ;;
*) echo "rke2 $*: not in the stand-in" >&2 && exit 1 ;;
esac
