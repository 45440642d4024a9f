# What the script remembers, in the folder `install-node` of RKE2's data folder.
#
#   current     the archives of the kit that was last installed
#   pending/    an upgrade under way. It appears by a rename before the first change, and holds all that undoes it
#   previous/   the same folder, after the upgrade has succeeded
#   went-back   the last upgrade that was undone: its release, the release before it, and its archives
#
# While `pending` exists, every step can be taken again in either direction, so a kill loses nothing.

# FOLDER KEY
recorded() { [ ! -r "$1/record" ] || sed -n "s/^$2 //p" "$1/record" | tail -n 1; }

# FILE TEXT
write_whole() {
    say "$2" >"$1.new"
    sync "$1.new"
    mv -f "$1.new" "$1"
}

# KEY VALUE
record() { write_whole "$state/pending/record" "$(cat "$state/pending/record" && say "$1 $2")"; }

discard() {
    rm -rf "$state/discarded"
    [ ! -d "$1" ] || mv "$1" "$state/discarded"
    rm -rf "$state/discarded"
}

current_archives() { [ ! -r "$state/current" ] || cat "$state/current"; }

check_record() {
    for folder in "$state/pending" "$state/previous"; do
        [ ! -r "$folder/record" ] || [ "$(recorded "$folder" format)" = 1 ] ||
            fail "$folder was written by a later version of this script" "use the script of your newest kit"
    done
}

# Whether the new release may have run since this record was begun, and its work has not been undone by hand.
has_left_old_release() {
    old=$(recorded "$1" from)
    [ "${started:-$old}" != "$old" ] || { [ "$installed" != "$old" ] && [ -n "$(recorded "$1" restarted)" ]; }
}

# A run that was cut off, or gave up, may have left a node that came up by itself, and has served ever since. The next
# kit is then a new upgrade, with a snapshot and a way back of its own.
has_outlived_pending() {
    [ -d "$state/pending" ] && [ "$(recorded "$state/pending" to)" != "$release" ] || return 1
    [ -n "$installed" ] && [ "${started:-$installed}" = "$installed" ] || return 1
    case $(recorded "$state/pending" from) in
    '') [ -n "$started" ] || [ "$(service_state)" = active ] ;;
    "$installed") return 1 ;;
    *) [ -z "$(trouble_with "$installed")" ] ;;
    esac
}

close_pending() {
    write_whole "$state/current" "$(recorded "$state/pending" brings)"
    rm -f "$state/went-back"
    discard "$state/previous"
    mv "$state/pending" "$state/previous"
}

# A process's number, and its start time, which tells it from a later one of that number.
identity_of() { sed 's/ (.*) / /' "/proc/$1/stat" 2>/dev/null | awk '$2 != "Z" { print $1 "-" $21 }'; }

check_lock() {
    holder=$(readlink "$state/lock") || return 0
    [ "$(identity_of "${holder%-*}")" != "$holder" ] ||
        fail "another install-node.sh is running on this node, as process ${holder%-*}" "wait for it to end"
}

holds_lock=no
lock() {
    if ! { mkdir -p "$state" && chmod 700 "$state"; } 2>/dev/null; then
        fail "cannot write to $state" "run the script as root"
    fi
    check_lock
    [ -z "$holder" ] || rm -f "$state/lock"
    ln -s "$(identity_of $$)" "$state/lock" || fail "cannot take the lock $state/lock" "run the script again"
    holds_lock=yes
    rm -rf "$state/tmp"
}

unlock() { [ "$holds_lock" = no ] || rm -rf "$state/tmp" "$state/lock"; }
