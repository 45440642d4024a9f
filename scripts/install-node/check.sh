# Whether this node can take the kit. Nothing here changes the node.

check_node() {
    check_lock
    check_record
    check_rancher
    is_outlived=no
    ! has_outlived_pending || is_outlived=yes
    check_program
    check_path
    [ "$job" = stage ] || check_service
    check_choices
    check_charts
    check_runtime_image
    check_profile
    check_route
    check_disk
    stop_if_refused
}

check_rancher() {
    for file in "$config.d/50-rancher.yaml" /etc/systemd/system/rancher-system-agent.service; do
        [ ! -e "$file" ] || fail "Rancher manages this node, as $file shows, and would undo an upgrade from here" \
            "load the kit into the site's registry with \`rke2-xtask push\`, and choose $release for the cluster in Rancher"
    done
}

# RELEASE WHO: why a node cannot go from that release to the kit's, as `CAUSE | FIX`.
obstacle_from() {
    {
        rule_for "$1" refuse node
        [ "$2" != etcd ] || rule_for "$1" refuse etcd
    } | awk 'NR == 1'
}

check_program() {
    [ ! -d "$state/pending" ] || return 0
    if [ -z "$program" ]; then
        [ "${started:-$release}" = "$release" ] || [ ! -d "$data/server/db" ] ||
            refuse "$data has a datastore of $started, but the node has no rke2 to take a snapshot of it" \
                "install $started and start it. For a new server, move that folder away"
    elif [ -z "$installed" ]; then
        refuse "$program does not tell its version" "put a working copy of the installed release there"
    elif [ "$program" != "$prefix/bin/rke2" ] && [ "$job" != stage ]; then
        refuse "the node's rke2 is $program, which install.sh would not replace" \
            "move it to /usr/local/bin/rke2, in place of any link, and have $unit run it from there"
    fi
}

check_service() {
    [ "$role" = server ] || [ -n "$known_role" ] || [ ! -d "$data/server/db" ] ||
        refuse "$data has a server's datastore" \
            "run \`sh install-node.sh server\`. If the node is to be an agent now, move $data/server away"
    file=$(unit_file)
    if replaces_unit "$file" && grep -E '^[[:space:]]*(Environment|ExecStart=[^ ]+ +[a-z]+ +[^[:space:]])' "$file" |
        grep -qv 'EnvironmentFile=.*%N'; then
        refuse "$file has flags or variables of your own, which the new release's unit would drop" \
            "move them to $config, or to a drop-in with \`systemctl edit $unit\`"
    fi
}

# FILE. A unit in /etc outlasts the RPMs, and an install.sh that installs to /usr/local.
replaces_unit() {
    [ -f "$1" ] || return 1
    if [ "$installed" = "$release" ]; then
        [ "$has_rpms" = no ] && [ "$(current_archives)" != "$archives" ] || return 1
    fi
    case $1 in
    /etc/*) [ "$has_rpms" = no ] && [ "${prefix:-/usr/local}" != /usr/local ] ;;
    esac
}

check_path() {
    who=node
    ! runs_etcd || who=etcd
    # An upgrade that never ran does not count as a step.
    for old in "$started" "$installed" "$([ "$is_outlived" = yes ] || recorded "$state/pending" from)"; do
        [ -n "$old" ] || continue
        obstacle=$(obstacle_from "$old" "$who")
        [ -n "$obstacle" ] || continue
        refuse "this node has $old, and ${obstacle%% | *}" "${obstacle#* | }"
        return
    done
}

# What the node gets for KEY. An agent takes the servers' choice, so only what its config says can be judged.
choice_of() {
    chosen=$(setting_list "$1")
    [ -z "$(rule ignores "$1")" ] || chosen=''
    if [ -n "$chosen" ] || [ "$role" = agent ]; then
        say "$chosen"
    elif [ -z "$(rule keeps "$1")" ] || [ -z "$started$installed$(setting server)" ]; then
        rule default "$1"
    else
        for value in $(rule keeps "$1"); do
            ! grep -qs 'kind: HelmChart' "$data/server/manifests/rke2-$value.yaml" || say "$value"
        done
    fi
}

check_choices() {
    for key in cni ingress-controller cloud-provider-name; do
        known=$(rule knows "$key")
        for value in $(choice_of "$key"); do
            if [ -n "$known" ] && [ "$role" = server ] && ! is_among "$value" "$known"; then
                refuse "\`$key\` in $config has a value that $release refuses" "use one of: $known"
            elif is_among "$value" "$(rule lacks "$key")" && ! is_among "rke2-$value" "$(setting_list disable)"; then
                refuse "this node's \`$key\` is $value, and the kit lacks its images" \
                    "set \`$key\` in $config as at the site that the kit is for, or make the kit with --site for this config"
            fi
        done
    done
}

check_charts() {
    [ "$role" = server ] || return 0
    for chart in $(rule lacks chart); do
        is_among "$chart" "$(setting_list disable)" || refuse "this server installs $chart, and the kit lacks its images" \
            "name it under \`disable\` in $config as at the site that the kit is for, or make the kit with --site for this config"
    done
}

check_runtime_image() {
    image=$(setting runtime-image)
    [ -z "$image" ] || rule holds | grep -qF "/${image##*/}" ||
        refuse "\`runtime-image\` names an image that the kit lacks, and would keep the node on that kubelet" \
            "remove the key from $config or its drop-ins, or make the kit with --site for this config"
}

check_profile() {
    profile=$(setting profile)
    [ -n "$profile" ] || return 0
    is_among "$profile" "$(rule knows profile)" ||
        refuse "\`profile\` in $config has a value that $release refuses" "use one of: $(rule knows profile)"
    wrong=''
    for pair in $(rule kernel "$profile"); do
        [ "$(cat "/proc/sys/$(say "${pair%=*}" | tr . /)" 2>/dev/null)" = "${pair#*=}" ] || wrong="$wrong $pair"
    done
    [ -z "$wrong" ] || refuse "\`profile: $profile\` needs kernel settings that this node lacks:$wrong" \
        "run \`printf '%s\\n'$wrong >>/etc/sysctl.d/60-rke2-cis.conf && sysctl -p /etc/sysctl.d/60-rke2-cis.conf\`"
    account=$(rule account "$profile")
    [ "$role" = server ] && [ -n "$account" ] || return 0
    # RKE2 is linked statically, and so reads these two files and no directory service.
    grep -qs "^$account:" /etc/group ||
        refuse "\`profile: $profile\` needs the group $account" "run \`groupadd -r $account\`"
    grep -qs "^$account:" /etc/passwd ||
        refuse "\`profile: $profile\` needs the user $account" "run \`useradd -r -M -s /sbin/nologin -g $account $account\`"
}

check_route() {
    cat /proc/net/route /proc/net/ipv6_route 2>/dev/null | awk '
        NF == 11 && $2 $8 ~ /^0+$/ && $1 != "lo" && $1 != "*" { found = 1 }
        NF == 10 && $1 $2 ~ /^0+$/ && $10 != "lo" { found = 1 }
        END { exit !found }' ||
        refuse "this node has no default route, which RKE2 and kube-proxy need even offline" \
            "add one to the host's network settings. A route to nowhere will do, such as this until the next boot:
    ip link add dummy0 type dummy && ip link set dummy0 up && ip addr add 203.0.113.254/31 dev dummy0
    ip route add default via 203.0.113.255 dev dummy0 metric 1000"
}

kib_of() { du -skL "$1" 2>/dev/null | awk '{ kib = $1 } END { print kib + 0 }'; }

check_disk() {
    # An upgrade that got this far has taken its room.
    [ ! -d "$state/pending" ] || [ "$installed" != "$release" ] || return 0
    needed=0
    for archive in $archives; do
        source=$(source_of "$archive")
        unpacked=$(rule unpacked "${source##*/}")
        packed=$(kib_of "$source")
        # containerd keeps an image once as it came, and once more when a pod uses it.
        [ -n "$(placed "$archive")" ] || needed=$((needed + packed + ${unpacked:-$packed}))
        is_among "$archive" "$(current_archives)" || needed=$((needed + ${unpacked:-$packed}))
    done
    if [ "$installed" != "$release" ]; then
        # The program is about three times its tarball. The old one is kept, and install.sh copies the tarball.
        program_size=$((4 * $(kib_of "$kit/linux-$arch/rke2.linux-$arch.tar.gz")))
        needed=$((needed + program_size + $(kib_of "$data/server/db/etcd/member/snap/db")))
        [ -z "$prefix" ] || [ "$has_rpms" = yes ] || check_room "$prefix" "$program_size" 0
    fi
    # The kubelet evicts pods when less than 5% is free.
    [ "$needed" -eq 0 ] || check_room "$images" "$needed" 5
}

# FOLDER KIB PERCENT_TO_SPARE
check_room() {
    folder=$1
    while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
    shortage=$(df -Pk "$folder" | awk -v needed="$2" -v spare="$3" 'NR == 2 {
        needed += $2 * spare / 100
        if ($4 < needed) printf "%.0f MiB free, and needs %.0f MiB", $4 / 1024 - 0.5, needed / 1024 + 0.5 }')
    [ -z "$shortage" ] || refuse "the disk of $1 has too little space: it has $shortage" \
        "free some space there, or enlarge the disk"
}

# What stands in the way of an install, though not of staging. Each line is `CAUSE | FIX`.
unmet_needs() {
    [ "$(id -u)" -eq 0 ] || say "this takes root | run the script as root"
    command -v systemctl >/dev/null || say "this node has no systemctl | RKE2's services need systemd"
    [ "$role" = server ] || [ -n "$installed$(setting server)" ] ||
        say "$config names no server for this agent | set \`server\` and \`token\` there"
}

require_needs() {
    need=$(unmet_needs | awk 'NR == 1')
    [ -z "$need" ] || fail "${need%% | *}" "${need#* | }"
}

report_check() {
    old=${started:-$installed}
    if [ -d "$state/pending" ] && [ "$is_outlived" = no ]; then
        say "An install of $(recorded "$state/pending" to) is unfinished. A plain run finishes it, and --rollback undoes it."
    elif [ -z "$old" ]; then
        say "This $role can be installed with $release."
    elif [ "$old" = "$release" ]; then
        say "This $role has $release already, and can take the kit's images."
    else
        say "This $role can go from $old to $release."
    fi
    say "Its images go to $images."
    [ "$has_rpms" = no ] || [ "$installed" = "$release" ] ||
        say "It has RKE2's RPMs, so you will need $(rpms_of "$release")."
    unmet_needs | sed 's/^\(.*\) | /Before the install: \1; /'
}
