# What this node has installed and runs.

service_state() { systemctl is-active "${1:-$unit}" 2>/dev/null || :; }

service_property() { systemctl show -p "$1" "$unit" 2>/dev/null | sed -n "s/^$1=//p"; }

# The role that runs, or else the only one that is enabled. It is empty if the services do not tell.
role_of_services() {
    enabled=''
    for each in server agent; do
        case $(service_state "rke2-$each") in active | activating) say "$each" && return ;; esac
        [ "$(systemctl is-enabled "rke2-$each" 2>/dev/null)" != enabled ] || enabled=$enabled$each
    done
    [ "$enabled" = serveragent ] || say "$enabled"
}

# The two services conflict, so starting an agent on a server would stop the server.
settle_role() {
    known_role=$(role_of_services)
    if [ "${known_role:-$role}" != "$role" ]; then
        [ "$job" = stage ] ||
            fail "this node runs rke2-$known_role, and not rke2-$role" "run \`sh install-node.sh $known_role\`"
        role=$known_role
    fi
    unit=rke2-$role
}

read_node() {
    settle_role
    read_settings
    data=$(setting data-dir)
    data=${data:-/var/lib/rancher/rke2}
    # The service runs in /.
    data=/${data#/}
    data=${data%/}
    images=$data/agent/images
    state=$data/install-node
    has_rpms=no
    ! rpm -q rke2-common >/dev/null 2>&1 || has_rpms=yes
    read_releases
}

find_program() {
    for file in "$(recorded "$state/pending" program)" "$(setting program)" "$(command -v rke2 || :)" \
        "${INSTALL_RKE2_TAR_PREFIX:-/usr/local}/bin/rke2" /usr/local/bin/rke2 /opt/rke2/bin/rke2 /usr/bin/rke2; do
        # An install that was killed may have left the recorded program missing.
        if [ -f "$file" ] || { [ -n "$file" ] && [ "$file" = "$(recorded "$state/pending" program)" ]; }; then
            case $file in
            */rke2) readlink -f "$file" || say "$file" ;;
            *) continue ;;
            esac
            return
        fi
    done
}

# `installed` is the release of the program, and `started` the one that last ran. Either may be empty.
read_releases() {
    program=$(find_program)
    case $program in
    */bin/rke2) prefix=${program%/bin/rke2} ;;
    *) prefix=${INSTALL_RKE2_TAR_PREFIX-} ;;
    esac
    installed=''
    [ -z "$program" ] || installed=$("$program" --version 2>/dev/null | awk 'NR == 1 && $3 ~ /^v[0-9]/ { print $3 }')
    # At each start RKE2 links this folder to the one that it named after its runtime image.
    started=''
    if [ -z "$(setting runtime-image)" ]; then
        started=$(readlink "$data/bin" | sed -n 's|.*/\(v[0-9.]*\)-\(rke2r[0-9]*\)-[0-9a-f]\{12\}/bin$|\1+\2|p')
    fi
}

runs_etcd() { [ "$role" = server ] && ! is_on disable-etcd && [ -z "$(setting datastore-endpoint)" ]; }

has_own_containerd() { [ -z "$(setting container-runtime-endpoint)" ]; }

# The RPMs of a release, by the names that yum and zypper take.
rpms_of() {
    version=$(say "${1#v}" | tr '+-' '~~')
    say "rke2-common-$version and rke2-$role-$version"
}
