# shellcheck shell=bash disable=SC2154
# The rows for transfers beside hauler, and for a kit. They need none of the other cases' set-up.

transfer_release=1.32.3

# push_linux_image NAME FOLDER gives the image one layer, as a registry holds it.
push_linux_image() {
    tar -C "$2" -c --sort=name --mtime=@0 . | pigz -6 >"$work/layer.tar.gz"
    crane append -f "$work/layer.tar.gz" -t "$registry/$1" >>"$work/log" 2>&1
    crane mutate "$registry/$1" --set-platform linux/amd64 >>"$work/log" 2>&1
}

# Puts an image of each program into the registry, and lists them, without the registry, in programs.txt.
push_programs() {
    local programs program
    [[ ! -e $work/programs.txt ]] || return 0
    programs=$(kubernetes_programs "$transfer_release")
    for program in "${delta_programs[@]}"; do
        mkdir "$work/image"
        cp "$programs/$program" "$work/image/"
        push_linux_image "transfer/$program:v$transfer_release" "$work/image"
        rm -r "$work/image"
        echo "transfer/$program:v$transfer_release" >>"$work/programs.txt"
    done
}

# Sets `started` to an address that leads to the source registry over a link of 200 Mbit/s.
start_slow_link() {
    go -C tests/tools build -o "$kept/bin/throttle" ./throttle
    throttle "$registry" 200 >"$work/throttle.log" &
    registries+=($!)
    until started=$(grep -s . "$work/throttle.log"); do
        kill -0 $!
        sleep 0.1
    done
}

# write_lists NAME HOST writes the programs at HOST as NAME.txt, and as hauler's manifest NAME.yaml.
write_lists() {
    sed "s|^|$2/|" "$work/programs.txt" >"$work/$1.txt"
    {
        printf 'apiVersion: content.hauler.cattle.io/v1\nkind: Images\nmetadata: {name: programs}\nspec:\n  images:\n'
        sed 's/^/    - name: /' "$work/$1.txt"
    } >"$work/$1.yaml"
}

hauler_store() { hauler store "$@" --store "$work/hauler/store" --haulerdir "$work/hauler/home"; }

hauler_pack() {
    hauler_store sync --filename "$work/$1.yaml"
    hauler_store save --filename "$work/haul.tar.zst"
}

hauler_push() {
    hauler_store load --filename "$work/haul.tar.zst"
    hauler_store copy "registry://$1" --plain-http
}

empty_caches() { rm -rf "$RKE2_XTASK_CACHE" "$work/hauler"; }

# pack_with_both LIST [AIRGAP_OPTION...]
pack_with_both() {
    empty_caches
    rm -f "$work/haul.tar.zst" "$work/$1".tar.zst*
    timed "hauler-$1" hauler_pack "$1"
    timed "ours-$1" rke2-xtask airgap "$work/$1.txt" --out "$work/$1.tar.zst" "${@:2}"
}

beside_hauler() {
    row "$1" "$(calc "$(median "hauler-$2")" 2) s" "$(calc "$(median "ours-$2")" 2) s" \
        "$(calc "$(median "ours-$2") / $(median "hauler-$2")" 2)× the time"
}

bench_hauler() {
    local run
    if ! command -v hauler >/dev/null; then
        row "The three cases beside hauler" "" "" "Absent: there is no \`hauler\` on PATH"
        return
    fi
    push_programs
    write_lists near "$registry"
    start_slow_link
    write_lists far "$started"
    for ((run = 1; run <= runs; run++)); do
        pack_with_both far
    done
    # These take about a second, so a moment of other work moves them more.
    for ((run = 1; run <= 3 * runs; run++)); do
        pack_with_both near --keep-digests
        empty_caches
        start_registry "hauler-$run"
        timed hauler-site hauler_push "$started"
        start_registry "ours-$run"
        timed ours-site rke2-xtask push "$work/far.tar.zst" --to "$started"
    done
    beside_hauler "\`airgap --keep-digests\`, against hauler's \`sync\` and \`save\`" near
    beside_hauler "\`airgap\` over a link of 200 Mbit/s, against the same" far
    smaller "The size of that archive" "$work/haul.tar.zst" "$work/far.tar.zst"
    beside_hauler "\`push\` of that archive, against hauler's \`load\` and \`copy\`" site
}

# A release whose core images are the programs. Like RKE2's, its archive has unpacked layers under `zstd -16`.
make_release() {
    local folder=$work/release version=v$transfer_release+rke2r1 list=$work/release/rke2-images-core.linux-amd64.txt
    local runtime=rancher/rke2-runtime:v$transfer_release-rke2r1 pause=rancher/mirrored-pause:3.10
    mkdir -p "$folder" "$work"/stand-in/{bin,charts}
    touch "$work"/stand-in/bin/{containerd,kubelet}
    push_linux_image "$runtime" "$work/stand-in"
    push_linux_image "$pause" "$work/stand-in"
    printf '%s\n' "$runtime" "$pause" | cat - "$work/programs.txt" | sed "s|^|$registry/|" >"$list"
    rke2-xtask airgap -q "$list" --out "$work/core.tar"
    timed release zstd -q -T0 -16 --long=25 "$work/core.tar" -o "${list%.txt}.tar.zst"

    go -C examples/agent build -o "$work/stand-in/bin/rke2" -ldflags "-X main.Version=$version \
        -X main.UpstreamGolang=$(go env GOVERSION) -X main.DefaultRuntimeImage=$registry/$runtime \
        -X main.DefaultPauseImage=$registry/$pause" .
    tar -C "$work/stand-in" -czf "$folder/rke2.linux-amd64.tar.gz" bin/rke2
    printf '#!/bin/sh\nls rke2-images-*\n' >"$folder/install.sh"
    (cd "$folder" && sha256sum rke2* >sha256sum-amd64.txt)
}

bench_kit() {
    local theirs=$work/release/rke2-images-core.linux-amd64.tar.zst ours=$work/kit/linux-amd64/rke2-images.linux-amd64.tar.zst
    push_programs
    make_release
    echo 'cni: none' >"$work/site.yaml"
    empty_caches
    timed kit rke2-xtask kit "$work/release" --site "$work/site.yaml" --out "$work/kit"
    row "A kit's Linux archive, against a release's \`zstd -16\`" "$(megabytes "$theirs") MB" "$(megabytes "$ours") MB" \
        "$(calc "100 * $(stat -c %s "$ours") / $(stat -c %s "$theirs") - 100" 1)% larger"
    faster "The whole of that \`kit\`, against that \`zstd -16\` alone" release kit
}
