# The archives in the node's images folder.
#
# RKE2 imports them in the order of their names, and the last one to hold a tag decides what it means. So a kit's
# archive lies there as rke2-kit-NUMBER-ARCHIVE, with a higher number than those of earlier kits. The archives of an
# upgrade that was undone become rke2-held-ARCHIVE, which sorts first: the cluster's pods may still need their images.

# A running node passes over a file with this ending.
PARTIAL=.rke2-kit.partial
ANY_ID='[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]'

# The names of the files that this script placed, for one archive or else for all.
placed() {
    # shellcheck disable=SC2231 # The argument may be a pattern.
    for file in "$images"/rke2-kit-[0-9][0-9][0-9][0-9]-${1:-rke2-images*.$ANY_ID.tar*} \
        "$images"/rke2-held-${1:-rke2-images*.$ANY_ID.tar*}; do
        [ ! -f "$file" ] || say "${file##*/}"
    done
}

archive_in() {
    set -- "${1#rke2-held-}"
    say "${1#rke2-kit-????-}"
}

# The awk of busybox would read 0010 as octal.
number_in() { say "$1" | awk -F - '{ sub(/^0+/, "", $3); print $3 * ($2 == "kit") }'; }

# The files that `install.sh` copies from a kit. A release's group archives, and all other names, are someone else's.
copied_by_install_sh() {
    for file in "$images/rke2-images.linux-$arch.tar.zst" "$images/rke2-images.linux-$arch.tar"; do
        [ ! -f "$file" ] || main=${file##*/}
    done
    [ -n "${main-}" ] || return 0
    for file in "$images"/rke2-images-*; do
        say "${file##*/}" | grep -E "^rke2-images-(workloads|(workloads-)?part[0-9]+)\.linux-$arch\.tar\.zst$" || :
    done
    # It goes last, since it is what marks the others as a kit's.
    say "$main"
}

placed_for_other_kits() {
    for name in $(placed); do
        is_among "$(archive_in "$name")" "$archives" || say "$name"
    done
}

place_archives() {
    mkdir -p "$images"
    rm -f "$images/$PARTIAL"
    last=0
    # The installed kit stays behind one that was staged since.
    if [ "$(current_archives)" != "$archives" ] || [ -d "$state/pending" ]; then
        for name in $(placed_for_other_kits); do
            [ "$(number_in "$name")" -le "$last" ] || last=$(number_in "$name")
        done
    fi
    for archive in $archives; do
        place_archive "$archive" "$images/rke2-kit-$(printf %04d $((last + 1)))-$archive"
    done
}

has_content_of() { [ "$(printf %.12s "$(sha256_of "$2")")" = "$(id_of "$1")" ]; }

# ARCHIVE TARGET
place_archive() {
    present=$(placed "$1" | head -n 1)
    if [ -n "$present" ] && has_content_of "$1" "$images/$present"; then
        [ "$(number_in "$present")" -gt "$last" ] || mv "$images/$present" "$2"
        return
    fi
    source=$(source_of "$1")
    say "Copying ${source##*/} to $images"
    partial=$images/$PARTIAL
    if ! { cat "$source" >"$partial" && sync "$partial" && has_content_of "$1" "$partial"; }; then
        rm -f "$partial"
        fail "cannot copy ${source##*/} to $images" "check the disk and the kit's medium, and run the script again"
    fi
    [ -z "$present" ] || rm "$images/$present"
    mv "$partial" "$2"
}

# FILE FOLDER. Between disks, a killed `mv` would leave half a file under the whole one's name.
move_whole() {
    if ! ln -f "$1" "$2/" 2>/dev/null; then
        cp "$1" "$2/$PARTIAL"
        sync "$2/$PARTIAL"
        mv -f "$2/$PARTIAL" "$2/${1##*/}"
    fi
    rm "$1"
}

# Moves the archives of earlier kits to where a rollback finds them.
retire_archives() {
    for name in $(placed_for_other_kits) $(copied_by_install_sh); do
        say "Retiring $name"
        move_whole "$images/$name" "$state/pending/archives"
    done
    for file in "$images"/rke2-images*; do
        [ ! -f "$file" ] || say "Left $file alone, since no kit put it there. Remove it if it is of an older release."
    done
}

bring_back_archives() {
    for file in "$state/pending/archives"/*; do
        [ ! -f "$file" ] || move_whole "$file" "$images"
    done
    before=$(recorded "$state/pending" archives)
    for name in $(placed); do
        archive=$(archive_in "$name")
        if ! is_among "$archive" "$before" && [ "$name" != "rke2-held-$archive" ]; then
            mv -f "$images/$name" "$images/rke2-held-$archive"
        fi
    done
    # With a .cache.json, RKE2 imports only what has a new time, and the old tags would not come back.
    for name in $(placed) $(copied_by_install_sh); do
        touch "$images/$name"
    done
}

# One image of the kit that the node's containerd lacks, if there is any.
missing_image() {
    has_own_containerd && [ -x "$data/bin/ctr" ] || return 0
    "$data/bin/ctr" --address /run/k3s/containerd/containerd.sock --namespace k8s.io images list --quiet 2>/dev/null |
        awk -v arch="$arch" '
            NR == FNR { if ($1 == "holds" && $2 == arch) wanted[++count] = $3; next }
            { has[$0] }
            END { for (i = 1; i <= count; i++) if (!(wanted[i] in has)) { print wanted[i]; exit } }' "$rules" -
}

stage() {
    lock
    place_archives
    running=${started:-$installed}
    if ! has_own_containerd; then
        say "The archives are in $images, but with \`container-runtime-endpoint\` RKE2 imports none."
        say "Load them into your own container runtime, or use a registry."
    elif [ -z "$running" ]; then
        say "The images of $release are in $images. RKE2 imports them when it starts."
    elif ! imports_while_running "$running"; then
        say "The images of $release are in $images, but $running is too old to import them before a restart."
        say "Run \`systemctl restart $unit\` before any server is upgraded. Restart servers one at a time."
    elif [ "$(service_state)" != active ] || [ ! -x "$data/bin/ctr" ]; then
        say "The images of $release are in $images. Start $unit, which imports them, before any server is upgraded."
    else
        wait_for_import
        say "The images of $release are in $images, and the node has imported them."
    fi
    [ "$has_rpms" = no ] || [ "$installed" = "$release" ] ||
        say "This node has RKE2's RPMs. Its upgrade will need $(rpms_of "$release")."
}

wait_for_import() {
    deadline=$(($(date +%s) + timeout))
    while image=$(missing_image) && [ -n "$image" ]; do
        [ "$(date +%s)" -lt "$deadline" ] || fail "after $timeout seconds, the node has not imported $image" \
            "look for \"import\" in \`journalctl -u $unit\`; \`systemctl restart $unit\` imports every archive again"
        sleep 2
    done
}
