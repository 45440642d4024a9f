# shellcheck shell=bash disable=SC2154
# The rows for `delta` and `apply`. They need none of the other cases' set-up.

delta_programs=(kubelet kube-proxy kubectl kube-apiserver kube-controller-manager kube-scheduler)

# Runs a command, and adds its seconds, processor seconds and peak memory to the samples called NAME.
measured() {
    local name=$1 seconds user system kibibytes
    shift
    sync
    command time -o "$work/usage" -f '%e %U %S %M' "$@" >>"$work/log" 2>&1
    read -r seconds user system kibibytes <"$work/usage"
    echo "$seconds" >>"$work/samples/$name"
    calc "$user + $system" >>"$work/samples/$name-processor"
    calc "$kibibytes / 1024" 0 >>"$work/samples/$name-memory"
    echo "  $name: $seconds s" >&2
}

both_times() { echo "$(calc "$(median "$1")" 1) s ($(calc "$(median "$1-processor")" 1) s of processor)"; }
ratio() { calc "$(median "$1") / $(median "$2")" "${3:-1}"; }
both_ratios() { echo "$(ratio "$1" "$2" "$3")× ($(ratio "$1-processor" "$2-processor" "$3")×)"; }

times_smaller() {
    local whole part
    whole=$(stat -c %s "$2") part=$(stat -c %s "$3")
    row "$1" "$(megabytes "$2") MB" "$(calc "$part / 1e6" 2) MB" "$(calc "$whole / $part" 1)× smaller"
}

# conda_programs NAME VERSION PACKAGE... prints the folder of one release's programs, which conda-forge builds.
conda_programs() {
    local prefix=$kept/$1-$2 version=$2
    shift 2
    [[ -d $prefix/bin ]] || "$(conda_program)" create --yes --quiet --no-deps --prefix "$prefix" \
        --override-channels --channel conda-forge "${@/%/=$version}" >>"$work/log"
    echo "$prefix/bin"
}

kubernetes_programs() { conda_programs kubernetes "$1" kubernetes-{server,node,client}; }

# pack_release VERSION COPIES GZIP_LEVEL [AIRGAP_OPTION...] makes an archive with an image for each program.
# Each copy's bytes differ at their end.
pack_release() {
    local version=$1 copies=$2 level=$3 programs program copy name
    shift 3
    programs=$(kubernetes_programs "$version")
    for ((copy = 1; copy <= copies; copy++)); do
        for program in "${delta_programs[@]}"; do
            name=$registry/k8s/$program-$copy:v$version
            echo "$name"
            { cat "$programs/$program"; ((copy == 1)) || echo "$copy"; } >"$work/$program"
            tar -C "$work" -c "$program" | pigz "-$level" >"$work/layer.tar.gz"
            crane append -f "$work/layer.tar.gz" -t "$name" >>"$work/log" 2>&1
            crane mutate "$name" --set-platform linux/amd64 >>"$work/log" 2>&1
            rm "$work/$program"
        done
    done >"$work/$version-$copies.txt"
    pack_list "$version-$copies" "$@"
}

pack_list() {
    rm -rf "$RKE2_XTASK_CACHE" "$work/$1".tar.zst*
    measured "pack-$1" rke2-xtask airgap "$work/$1.txt" --out "$work/$1.tar.zst" "${@:2}"
}

# round_trip NAME OLD NEW, for two archives or two folders.
round_trip() {
    local made=$work/made-${3##*/}
    measured "make-$1" rke2-xtask delta "$2" "$3" --out "$work/$1.delta"
    measured "apply-$1" rke2-xtask apply "$2" "$work/$1.delta" --out "$made"
    diff -r "$3" "$made"
    rm -r "$made"
}

# size_and_cost NAME TITLE WHOLE gives the two rows of a round trip.
size_and_cost() {
    times_smaller "$2" "$3" "$work/$1.delta"
    row "Time and memory to make that; to apply it" "" \
        "$(both_times "make-$1"), $(median "make-$1-memory") MiB; $(both_times "apply-$1"), $(median "apply-$1-memory") MiB" ""
}

# pack_image NAME FOLDER PROGRAM [AIRGAP_OPTION...] makes an archive of one image, whose layer crane compresses.
pack_image() {
    local name=$registry/single/$1:v1
    tar -C "$2" -cf "$work/layer.tar" "$3"
    crane append -f "$work/layer.tar" -t "$name" >>"$work/log" 2>&1
    crane mutate "$name" --set-platform linux/amd64 >>"$work/log" 2>&1
    echo "$name" >"$work/$1.txt"
    pack_list "$1" "${@:4}"
}

bench_patch_release() {
    local run old=$work/1.32.2-1.tar new=$work/1.32.3-1.tar
    pack_release 1.32.2 1 1
    pack_release 1.32.3 1 1
    round_trip patch "$old.zst" "$new.zst"
    for ((run = 2; run <= runs; run++)); do
        pack_list 1.32.3-1
        round_trip patch "$old.zst" "$new.zst"
    done
    # These two take minutes, so each runs once. Both get a window that holds all of the old tar file.
    zstd -q -d "$old.zst" "$new.zst"
    measured xdelta3 xdelta3 -9 -e -B "$((512 << 20))" -s "$old" "$new" "$work/patch.xdelta3"
    measured patch-from zstd -q -12 -T0 --long=30 --patch-from="$old" "$new" -o "$work/patch.zst"
    rm "$old" "$new"
    times_smaller "Six Kubernetes programs, 1.32.2 to 1.32.3, against the whole .tar.zst" "$new.zst" "$work/patch.delta"
    times_smaller "The same, against \`xdelta3 -9\`" "$work/patch.xdelta3" "$work/patch.delta"
    times_smaller "The same, against \`zstd -12 --patch-from\`" "$work/patch.zst" "$work/patch.delta"
    row "Time to make it, against \`xdelta3 -9\`" "$(both_times xdelta3)" "$(both_times make-patch)" \
        "$(both_ratios xdelta3 make-patch 1) faster"
    row "Time to make it, against \`zstd --patch-from\`" "$(both_times patch-from)" "$(both_times make-patch)" \
        "$(both_ratios patch-from make-patch 1) faster"
    row "Time to apply it, against packing NEW with an empty cache" "$(both_times pack-1.32.3-1)" \
        "$(both_times apply-patch)" "$(both_ratios apply-patch pack-1.32.3-1 2) as long"
}

bench_another_go() {
    pack_release 1.34.0 1 1
    pack_release 1.34.3 1 1
    round_trip go "$work"/1.34.{0,3}-1.tar.zst
    size_and_cost go "The same programs, 1.34.0 to 1.34.3, from Go 1.24 to Go 1.25" "$work/1.34.3-1.tar.zst"
}

bench_others_deflate() {
    local version folder
    need_from_conda_forge bench cosign
    (cd "$work" && COSIGN_PASSWORD='' cosign generate-key-pair >>log 2>&1)
    for version in 1.32.2 1.32.3; do
        folder=$work/tarball-$version
        mkdir "$folder"
        tar -C "$(kubernetes_programs "$version")" -c kubelet | gzip >"$folder/kubelet.tar.gz"
        (cd "$folder" && sha256sum kubelet.tar.gz >sha256sum.txt)
        COSIGN_PASSWORD='' rke2-xtask seal "$folder" --sign-key "$work/cosign.key" >>"$work/log" 2>&1
        pack_image "layer-$version" "$(kubernetes_programs "$version")" kubelet --keep-digests
    done
    round_trip tarball "$work"/tarball-1.32.{2,3}
    size_and_cost tarball "GNU gzip's tarball of kubelet, 1.32.2 to 1.32.3, in a signed folder" "$folder/kubelet.tar.gz"
    round_trip layer "$work"/layer-1.32.{2,3}.tar.zst
    size_and_cost layer "The same as a layer that crane compressed, with its digest kept" "$work/layer-1.32.3.tar.zst"
}

bench_debug_data() {
    local version
    for version in 1.42.1 1.42.2; do
        pack_image "syft-$version" "$(conda_programs syft "$version" syft)" syft
    done
    round_trip syft "$work"/syft-1.42.{1,2}.tar.zst
    size_and_cost syft "syft with its debug data, 1.42.1 to 1.42.2, across a patch release of Go" "$work/syft-1.42.2.tar.zst"
}

bench_one_line() {
    local clone=$work/clone side
    git clone --quiet . "$clone"
    for side in before after; do
        rke2-xtask build-windows -q --source "$clone" --recipe "$clone/images/kubernetes.toml" \
            --cache-dir "$kept/cache" --out "$work/$side"
        sed -i 's/^func main() {$/&\n\tprintln("one more line")/' "$clone/images/kubernetes/kubectl/main.go"
    done
    round_trip line "$work"/{before,after}
    times_smaller "Two whole builds of \`images/kubernetes.toml\`, with one more line in kubectl, against one archive" \
        "$work/after/rke2-images.windows-amd64.tar.zst" "$work/line.delta"
}

bench_ten_times() {
    local step
    pack_release 1.32.2 10 0 --compression fast
    pack_release 1.32.3 10 0 --compression fast
    round_trip tenfold "$work"/1.32.{2,3}-10.tar.zst
    for step in make apply; do
        row "Peak memory to $step the first delta" "" "$(median "$step-patch-memory") MiB" \
            "$(median "$step-tenfold-memory") MiB at ten times the images"
    done
}

bench_delta() {
    need_from_debian xdelta3
    bench_patch_release
    bench_another_go
    bench_others_deflate
    bench_debug_data
    bench_one_line
    bench_ten_times
}
