# Installing the kit's release, on a new node or over an older one.

upgrade() {
    require_needs
    lock
    [ "$is_outlived" = no ] || close_pending
    from=${started:-$installed} is_resumed=no
    if [ -d "$state/pending" ]; then
        from=$(recorded "$state/pending" from) is_resumed=yes
    fi
    [ -n "$from" ] || is_new=yes
    place_archives
    if [ "$is_resumed" = no ] && [ "$from $installed" = "$release $release" ] &&
        [ "$(current_archives)" = "$archives" ]; then
        confirm_health
        return
    fi
    snapshot='' is_first=''
    if is_leaving_old_release; then
        safeguard
    elif [ -n "$from" ] && [ "$is_resumed" = yes ] && [ "$(recorded "$state/pending" to)" != "$release" ]; then
        # Another release is to mend a failed upgrade. That upgrade's snapshot stays the one to restore.
        ask_cluster
        is_first=''
    fi
    begin_upgrade
    needs_restart=yes
    ! runs_release_already || needs_restart=no
    install_program || undo_install
    systemctl enable --quiet "$unit"
    if [ "$needs_restart" = yes ]; then
        record restarted yes
        restart_service
    fi
    wait_until_healthy "$release" || give_up
    finish_upgrade
}

confirm_health() {
    # What a new node was excused from, it still is.
    [ -n "$(recorded "$state/previous" from)" ] || is_new=yes
    case $(service_state) in active | activating) ;; *) restart_service ;; esac
    wait_until_healthy "$release" ||
        fail "this $role has $release and the kit's images, but $trouble" "see \`journalctl -u $unit\`"
    say "This $role runs $release already."
}

is_leaving_old_release() {
    [ "${from:-$release}" != "$release" ] && [ -n "$installed" ] || return 1
    [ "$is_resumed" = no ] || ! has_left_old_release "$state/pending"
}

ask_cluster() {
    [ "$asks_cluster" = yes ] || return 0
    if [ "$role" = agent ]; then check_servers; else check_cluster; fi
}

# What must be settled while the old release still runs.
safeguard() {
    if [ "$role" = agent ]; then
        ask_cluster
    # A server that has never started has no cluster.
    elif [ -d "$data/server" ] || [ "$(service_state)" = active ]; then
        ask_cluster
        if runs_etcd; then
            take_snapshot
        else
            say "This server runs no etcd, so no snapshot is taken here. Back up the datastore where it runs."
        fi
    fi
}

take_snapshot() {
    name=before-$(say "$release" | tr + -)
    folder=$(setting etcd-snapshot-dir)
    folder=${folder:-$data/server/db/snapshots}
    say "Taking an etcd snapshot"
    earlier=$(ls "$folder" 2>/dev/null) || :
    # RKE2 may insist on a config that is named, and the default one need not exist.
    [ "$config" = "$DEFAULT_CONFIG" ] || export RKE2_CONFIG_FILE="$config"
    "$program" etcd-snapshot save --name "$name" --data-dir "$data" ||
        fail "cannot take an etcd snapshot, so nothing was upgraded" \
            "see \`journalctl -u $unit\`; the service must be running"
    # RKE2 adds the node's name and the time, and .zip if it compresses.
    for file in "$folder/$name"*; do
        [ ! -s "$file" ] || is_among "${file##*/}" "$earlier" || snapshot=$file
    done
    [ -n "$snapshot" ] || fail "RKE2 reported a snapshot, but $folder has no new one, so nothing was upgraded" \
        "see \`journalctl -u $unit\`, and set \`etcd-snapshot-dir\` in $config if the snapshots are elsewhere"
    say "The snapshot is $snapshot"
}

begin_upgrade() {
    if [ "$is_resumed" = no ]; then
        mkdir -p "$state/tmp/pending/archives"
        if [ "$has_rpms" = no ] && [ -n "$installed" ] && [ "$installed" = "$from" ]; then
            save_program "$state/tmp/pending/program.tar"
        fi
        write_whole "$state/tmp/pending/record" "format 1
role $role
from $from
to $release
brings $archives
program $program
archives $(current_archives)"
        mv "$state/tmp/pending" "$state/pending"
    fi
    [ "$(recorded "$state/pending" to)" = "$release" ] || record to "$release"
    [ "$(recorded "$state/pending" brings)" = "$archives" ] || record brings "$archives"
    [ -z "$is_first" ] || record first "$is_first"
    [ -z "$snapshot" ] || record snapshot "$snapshot"
}

# Saves the files that install.sh will replace. Outside /usr/local, it moves the units to /etc.
save_program() {
    target=$1
    set -- "${program#/}"
    for file in $(tar -tzf "$kit/linux-$arch/rke2.linux-$arch.tar.gz" | sed "s|^\./||; s|^|$prefix/|") \
        /etc/systemd/system/rke2-server.service /etc/systemd/system/rke2-agent.service; do
        [ ! -f "$file" ] || [ "$file" = "$program" ] || set -- "$@" "${file#/}"
    done
    tar -cf "$target" -C / "$@"
    sync "$target"
}

# Then only the images change, or an earlier run got as far as the restart.
runs_release_already() {
    [ "$installed $started" = "$release $release" ] && [ "$(service_state)" = active ] || return 1
    if [ "$is_resumed" = yes ]; then
        [ -z "$(trouble_with "$release")" ]
    else
        imports_while_running "$release"
    fi
}

install_program() {
    if [ "$has_rpms" = yes ]; then
        [ "$installed" = "$release" ] ||
            fail "the images are staged, but this node has RKE2's RPMs, which a kit does not replace" \
                "install $(rpms_of "$release") with yum or zypper, and run this command again to finish"
        systemctl daemon-reload
        return
    fi
    say "Installing $release"
    run_install_sh || return 1
    # The tarball has an environment file, in which the node's owner may have put settings.
    own_environment=${prefix#/}/lib/systemd/system/$unit.env
    if tar -tf "$state/pending/program.tar" "$own_environment" >/dev/null 2>&1; then
        tar -xf "$state/pending/program.tar" -C / "$own_environment" || return 1
    fi
    read_releases
    [ "$installed" = "$release" ]
}

# install.sh gets a folder with no archives. It would copy them through /tmp, and write over those of the old release.
run_install_sh() {
    artifacts=$state/tmp/artifacts
    mkdir -p "$artifacts" &&
        ln -s "$kit/linux-$arch/rke2.linux-$arch.tar.gz" "$kit/linux-$arch/sha256sum-$arch.txt" "$artifacts" &&
        env ARCH="$arch" TMPDIR="$state/tmp" INSTALL_RKE2_METHOD=tar INSTALL_RKE2_TYPE="$role" INSTALL_RKE2_SKIP_RELOAD= \
            INSTALL_RKE2_ARTIFACT_PATH="$artifacts" INSTALL_RKE2_AGENT_IMAGES_DIR="$images" \
            INSTALL_RKE2_TAR_PREFIX="$prefix" sh "$kit/linux-$arch/install.sh" </dev/null
}

undo_install() {
    complain "install.sh did not install $release" "mend what it reports above, and run the script again"
    read_releases
    if [ -f "$state/pending/program.tar" ] && { [ "$role" = agent ] || ! has_left_old_release "$state/pending"; }; then
        go_back
    fi
    exit 1
}

give_up() {
    complain "this $role is not healthy on $release: $trouble" \
        "see \`journalctl -u $unit\`, and run the script again when the cause is mended"
    read_releases
    if [ -z "$from" ]; then
        say "$unit is left running, and keeps trying."
    elif [ "$role" = server ] && [ "$from" != "$release" ]; then
        say "Upgrade no other server until this one is healthy."
        restore_commands "$state/pending"
    elif can_go_back "$state/pending"; then
        go_back
    else
        say "To go back, $(manual_step_back), and run the script with --rollback."
    fi
    exit 1
}

finish_upgrade() {
    retire_archives
    close_pending
    if awaits_control_plane; then
        say "This server runs $release. Its health was not checked, because that takes a server with an API server."
    elif awaits_network; then
        say "This server runs $release. It becomes Ready when you have installed a network plugin."
    else
        say "This $role is healthy on $release."
    fi
    has_own_containerd || say "With \`container-runtime-endpoint\`, RKE2 imports no archive: load those in $images yourself."
}
