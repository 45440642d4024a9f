# Whether the node is healthy on a release.

# RELEASE: what keeps the node from being so. Nothing means that it is.
trouble_with() {
    activity=$(service_state)
    if [ "$activity" != active ]; then
        say "$unit is ${activity:-not running}"
    elif [ -n "${replaced_process-}" ] && [ "$(service_property MainPID)" = "$replaced_process" ]; then
        say "$unit has not restarted yet"
    elif is_on_this_kit "$1" && image=$(missing_image) && [ -n "$image" ]; then
        say "the node has not imported $image"
    elif ! awaits_control_plane; then
        trouble_in_cluster "$1"
    fi
}

# RELEASE: whether the node should have the images that the rules list.
is_on_this_kit() { [ "$1" = "$release" ] && [ "$is_going_back" = no ]; }

# A new cluster's first server may run etcd alone, and then nothing can be asked until the next server has joined.
awaits_control_plane() { [ "$is_new" = yes ] && is_on disable-apiserver; }

# A new cluster with no bundled network plugin has no Ready node until its owner installs one.
awaits_network() {
    [ "$is_new" = yes ] && [ "$role" = server ] || return 1
    for plugin in $(choice_of cni); do
        case $plugin in none | multus) continue ;; esac
        is_among "rke2-$plugin" "$(setting_list disable)" || return 1
    done
}

trouble_in_cluster() {
    self=$(node_name)
    if ! status=$(ask_as_node get node "$self" -o "jsonpath={.status.nodeInfo.kubeletVersion} $READY"); then
        say "the cluster does not answer for the node $self"
    elif [ "$(kubernetes_of "${status% *}")" != "$(kubernetes_of "$1")" ]; then
        say "the node $self reports ${status% *}"
    elif [ "${status#* }" != True ] && ! awaits_network; then
        say "the node $self is not Ready"
    else
        trouble_with_static_pods "$1"
    fi
}

# The old release's etcd and API server outlive a restart, and are replaced only after the node is Ready again.
trouble_with_static_pods() {
    pods=$(ask_as_node get pods --namespace kube-system --selector tier=control-plane \
        --field-selector "spec.nodeName=$self" \
        -o "jsonpath={range .items[*]}{.metadata.name} {.spec.containers[0].image} $READY{\"\\n\"}{end}") ||
        { say "the cluster does not list the node's pods" && return; }
    say "$pods" | awk -v checks_images="$(! is_on_this_kit "$1" || say yes)" '
        function short(image) { sub(/.*\//, "", image); return image }
        NR == FNR { if ($1 == "holds") holds[short($3)]; next }
        NF && $3 != "True" { print "the pod " $1 " is not Ready"; exit }
        checks_images && $2 ~ /hardened-(kubernetes|etcd):[^@]*$/ && !(short($2) in holds) {
            print "the pod " $1 " still runs " $2
            exit
        }' "$rules" -
}

heartbeat() {
    awaits_control_plane ||
        ask_as_node get lease "$(node_name)" --namespace kube-node-lease -o 'jsonpath={.spec.renewTime}' || :
}

is_new=no is_going_back=no

# RELEASE. If it fails, `trouble` says why.
#
# A node's status outlives its kubelet. So the node must stay healthy, in one process, until its lease is renewed.
wait_until_healthy() {
    deadline=$(($(date +%s) + timeout))
    crashes_before=$(service_property NRestarts)
    steady_process='-' reported=''
    while :; do
        trouble=$(trouble_with "$1")
        process=$(service_property MainPID)
        if [ -n "$trouble" ]; then
            steady_process='-'
        elif [ "$process" != "$steady_process" ]; then
            steady_process=$process first_beat=$(heartbeat)
        elif [ -z "$first_beat" ] || { beat=$(heartbeat) && [ "${beat:-$first_beat}" != "$first_beat" ]; }; then
            return 0
        fi
        [ "$trouble" = "$reported" ] || [ -z "$trouble" ] || say "Waiting: $trouble"
        reported=$trouble
        crashes=$(service_property NRestarts)
        [ "${crashes:-0}" -ge "${crashes_before:-0}" ] || crashes_before=0
        if [ "${crashes:-0}" -ge $((${crashes_before:-0} + 10)) ]; then
            trouble="$unit keeps exiting"
            return 1
        elif [ "$(date +%s)" -ge "$deadline" ]; then
            trouble="after $timeout seconds, ${trouble:-the kubelet has not renewed its lease}"
            return 1
        fi
        sleep 2
    done
}

restart_service() {
    replaced_process=$(service_property MainPID)
    [ "$replaced_process" != 0 ] || replaced_process=''
    say "Starting $unit"
    # The unit has no time limit, so a plain restart would wait for ever on a node that does not come up.
    systemctl restart --no-block "$unit"
}
