# Going back to the release that the node had before.

roll_back() {
    require_needs
    check_record
    undone=$state/pending
    [ -d "$undone" ] || undone=$state/previous
    if [ "$undone" = "$state/previous" ] && ! is_of_this_kit "$undone"; then
        [ "$(cat "$state/went-back" 2>/dev/null)" = "$release $installed $archives" ] ||
            fail "the node's last upgrade was not by this kit of $release, so there is nothing to undo" \
                "run --rollback from the kit of the node's last upgrade"
        say "This $role has gone back to $installed already."
        return
    fi
    to=$(recorded "$undone" to)
    ! is_older "$to" "${installed:-$to}" ||
        fail "this node has gone on from $to to $installed without this script" "undo that upgrade in the way that it was made"
    from=$(recorded "$undone" from)
    [ -n "$from" ] || fail "$to is this node's first release, so there is none to go back to" \
        "to finish an install, run the script without --rollback"
    [ "$(recorded "$undone" role)" = "$role" ] ||
        fail "this node was upgraded as a $(recorded "$undone" role)" "give that role with --rollback"
    if [ "$role" = server ] && has_left_old_release "$undone"; then
        restore_commands "$undone"
        fail "this script does not downgrade a server's datastore, and has changed nothing" "follow the steps above"
    fi
    can_go_back "$undone" || fail "the script has no copy of $from" "$(manual_step_back), and run --rollback again"
    lock
    [ -d "$state/pending" ] || mv "$state/previous" "$state/pending"
    go_back
}

is_of_this_kit() { [ "$(recorded "$1" to) $(recorded "$1" brings)" = "$release $archives" ]; }

can_go_back() { [ -f "$1/program.tar" ] || [ "$installed" = "$from" ]; }

manual_step_back() {
    if [ "$has_rpms" = yes ]; then
        say "downgrade to the RPMs $(rpms_of "$from")"
    else
        say "install $from with the install.sh of its kit"
    fi
}

go_back() {
    say "Going back to $from"
    is_going_back=yes
    bring_back_archives
    if [ -f "$state/pending/program.tar" ]; then
        tar -xf "$state/pending/program.tar" -C /
        ! command -v restorecon >/dev/null || tar -tf "$state/pending/program.tar" | sed 's|^|/|' | restorecon -i -f -
        systemctl daemon-reload
    fi
    # Before its restart, an upgrade has not touched what runs.
    if [ -n "$(recorded "$state/pending" restarted)" ] || [ "${started:-$from}" != "$from" ] ||
        [ "$from" = "$(recorded "$state/pending" to)" ]; then
        restart_service
        wait_until_healthy "$from" || fail "$from is in place again, but $trouble" \
            "see \`journalctl -u $unit\`, and run --rollback again when the cause is mended"
    fi
    write_whole "$state/current" "$(recorded "$state/pending" archives)"
    write_whole "$state/went-back" "$(recorded "$state/pending" to) $from $(recorded "$state/pending" brings)"
    discard "$state/pending"
    say "This $role is back on $from."
}

# FOLDER of the record. The steps are those of RKE2's own manual, with this node's paths.
restore_commands() {
    snapshot=$(recorded "$1" snapshot)
    rke2=$(recorded "$1" program)
    say "To take the cluster back to $from, which loses every change made in it since the upgrade:"
    say
    say "1. On every server, stop RKE2 and its pods with the first command. On each that was upgraded, put"
    say "   $from back with the others. --rollback prints each server's own paths."
    say
    say "    RKE2_DATA_DIR=$(quoted "$data") $(quoted "${rke2%/*}/rke2-killall.sh")"
    if [ -f "$1/program.tar" ]; then
        say "    tar -xf $(quoted "$1/program.tar") -C / && systemctl daemon-reload"
    else
        say "    # Now $(manual_step_back)."
    fi
    [ -z "$(ls "$1/archives")" ] || say "    mv $(quoted "$1/archives")/* $(quoted "$images")"
    say
    if [ -n "$snapshot" ]; then
        restore_snapshot_commands "$1"
    elif [ -n "$(setting datastore-endpoint)" ]; then
        say "2. Restore your own backup of the external datastore."
        say "3. Run \`systemctl start $unit\` on every server."
    else
        say "2. This server has no snapshot. Follow what --rollback prints on the etcd server that was upgraded first."
        say "3. Then run \`systemctl start $unit\` here."
    fi
    say "4. Run \`sh install-node.sh server --rollback\` again on the upgraded servers, one at a time."
    say "5. Run \`sh install-node.sh agent --rollback\` on each agent that was upgraded."
}

restore_snapshot_commands() {
    if [ "$(recorded "$1" first)" = no ]; then
        say "2. Restore the snapshot of the server that was upgraded first: this one's is from after that upgrade."
        say "   If that snapshot is lost, and only then, run this here:"
    else
        say "2. Restore the snapshot of the server that was upgraded first. If that is this one, run:"
    fi
    options="--data-dir=$(quoted "$data") --etcd-s3=false"
    [ "$config" = "$DEFAULT_CONFIG" ] || options="--config=$(quoted "$config") $options"
    # RKE2 refuses a reset on a server that is set to join another.
    [ -z "$(setting server)" ] || options="$options --server="
    say
    say "    $(quoted "$rke2") server $options --cluster-reset --cluster-reset-restore-path=$(quoted "$snapshot")"
    say "    systemctl start $unit"
    say
    say "3. On each other server, set the datastore aside, and join again:"
    say
    say "    mv $(quoted "$data/server/db") $(quoted "$data/server/db-of-$(recorded "$1" to)-$(date +%s)")"
    say "    systemctl start $unit"
    say
}
