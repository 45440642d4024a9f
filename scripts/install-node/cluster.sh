# What the cluster says of its nodes.

# KUBECONFIG ARGUMENT...
ask_with() {
    kubeconfig=$1
    shift
    kubectl=$data/bin/kubectl
    [ -x "$kubectl" ] || kubectl=kubectl
    # A check must write nothing.
    cache=/dev/null
    [ "$holds_lock" = no ] || cache=$state/tmp/kubectl
    "$kubectl" --kubeconfig "$kubeconfig" --cache-dir "$cache" --request-timeout 10s "$@"
}

# Every node has the kubelet's login, which may read that node's own objects.
ask_as_node() { ask_with "$data/agent/kubelet.kubeconfig" "$@" 2>/dev/null; }

ask_as_admin() {
    file=$(setting write-kubeconfig)
    ask_with "${file:-/etc/rancher/rke2/rke2.yaml}" "$@"
}

# The login knows best, because `with-node-id` and cloud providers change the name. Releases before v1.28 cannot tell.
node_name() {
    login=$(ask_as_node auth whoami -o 'jsonpath={.status.userInfo.username}') || :
    case $login in
    system:node:*) say "${login#system:node:}" ;;
    *) { setting node-name && uname -n; } | awk 'NF && !count++ { print tolower($0) }' ;;
    esac
}

READY='{.status.conditions[?(@.type=="Ready")].status}'
PAST_THE_CLUSTER="--skip-cluster-check goes on without asking"

# A line for each other Linux node: name, release, whether a server, readiness, architecture, sizes and names of images.
other_nodes() {
    labels='.metadata.labels.node-role\.kubernetes\.io'
    fields="{.metadata.name}|{.status.nodeInfo.kubeletVersion}|{$labels/control-plane}{$labels/etcd}|$READY"
    fields="$fields|{.status.nodeInfo.architecture}|{.status.images[*].sizeBytes}|{.status.images[*].names[*]}"
    fields="$fields|{.status.nodeInfo.operatingSystem} {.metadata.labels.kubernetes\\.io/os}"
    nodes=$(ask_as_admin get nodes -o "jsonpath={range .items[*]}$fields{\"\\n\"}{end}") || return 1
    say "$nodes" | awk -F '|' -v self="$(node_name)" 'NF && $1 != self && $8 !~ /windows/'
}

# Sets `is_first` if no other server has the kit's release yet.
check_cluster() {
    nodes=$(other_nodes) || fail "cannot ask the cluster about its nodes" \
        "start $unit and wait until it is up. If every node has the images, $PAST_THE_CLUSTER"
    is_first=yes
    while IFS='|' read -r name version is_server ready _; do
        [ -n "$is_server" ] || continue
        [ "${ready:-True}" = True ] || refuse "the server $name is not Ready, so etcd may lose its quorum without this one" \
            "bring $name back first. If that cannot be done, $PAST_THE_CLUSTER"
        if is_older "$version" "$release"; then
            obstacle=$(obstacle_from "$version" etcd)
            [ -z "$obstacle" ] || refuse "the server $name has $version, and ${obstacle%% | *}" "${obstacle#* | }"
        else
            is_first=no
        fi
    done <<END
$nodes
END
    [ "$is_first" = no ] || check_images_of_nodes
    stop_if_refused
}

# The first server to restart upgrades every chart, and the network's pods then roll on all nodes at once.
check_images_of_nodes() {
    # A kubelet lists its 50 largest images. In a list that long, the runtime image speaks for the rest.
    lacking=$(say "$nodes" | awk -F '|' -v own="$arch" '
        function short(image) { sub(/.*\//, "", image); return image }
        NR == FNR { split($0, word, " "); if (word[1] == "needs") needs[word[2]] = needs[word[2]] " " word[3]; next }
        NF {
            split("", has)
            for (i = split($7, name, " "); i > 0; i--) has[short(name[i])]
            listed = split($6, size, " ")
            count = split(needs[$5 in needs ? $5 : own], image, " ")
            for (i = 1; i <= count && (i == 1 || listed < 50); i++) {
                if (short(image[i]) in has) continue
                if ($7 == "") print $1, "lists no images"
                else if (listed < 50) print $1, "lacks", image[i]
                else print $1, "does not list", image[i], "among its largest images"
                next
            }
        }' "$rules" -)
    [ -z "$lacking" ] || refuse "not every node has the images of $release, so its pods would fail there:
$(say "$lacking" | sed 's/^/    /')" \
        "run \`sh install-node.sh agent --stage\` on each, and allow it a minute to report.
      If the nodes cannot tell, or pull from a registry, $PAST_THE_CLUSTER"
}

# A kubelet must not be of a later minor version than its servers. An agent that cannot ask may be upgraded to mend that.
check_servers() {
    version=$(ask_as_node get --raw /version | sed -n 's/.*"gitVersion": *"\([^"]*\)".*/\1/p')
    [ -z "$version" ] || ! is_older "$version" "${release%.*}.0" ||
        fail "the cluster's servers have $version, and an agent must not be ahead of them" \
            "upgrade the servers first; until then, use --stage here"
}
