# The kit's files, and its rules.

rules=$kit/install-node.rules
COPY_AGAIN="copy the kit again, and check it with \`sha256sum -c sha256sum.txt\`"

case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
*) arch=$(uname -m) ;;
esac

sha256_of() { sha256sum <"$1" | cut -c 1-64; }

# Each file that this node uses, as `SHA256 NAME`.
own_files() {
    awk -v own="^(install-node[.](sh|rules)|linux-$arch/[^/ ]+)\$" '
        { sub(/\r$/, ""); name = substr($0, 67) }
        name ~ own { print $1, name }' "$kit/sha256sum.txt"
}

# An archive goes by its name with its ID before `.tar`. The ID is the start of its SHA-256.
id_of() {
    set -- "${1%.tar*}"
    say "${1##*.}"
}

source_of() { say "$kit/linux-$arch/${1%.????????????.tar*}.tar${1##*.tar}"; }

# Sets `listed` and `archives`.
list_kit() {
    [ -f "$kit/sha256sum.txt" ] || fail "$kit has no sha256sum.txt" "run the script where it lies in the kit, or $COPY_AGAIN"
    listed=$(own_files)
    # The main archive goes last, so a node that shows its images has been through the others.
    archives=$(say "$listed" | awk '
        !sub(/.*\/rke2-images/, "rke2-images", $2) || !match($2, /[.]tar([.](zst|gz|bz2|lz4))?$/) { next }
        { archive = substr($2, 1, RSTART) substr($1, 1, 12) substr($2, RSTART) }
        archive ~ /^rke2-images[.]/ { main = main " " archive; next }
        { others = others " " archive }
        END { print substr(others main, 2) }')
}

check_kit() {
    while read -r sum name; do
        if [ ! -f "$kit/$name" ]; then
            [ -z "$name" ] || refuse "$name belongs to the kit, but is not there" "$COPY_AGAIN"
        elif [ "$(sha256_of "$kit/$name")" != "$sum" ]; then
            refuse "$name is damaged: it does not match its checksum" "$COPY_AGAIN"
        fi
    done <<END
$listed
END
    stop_if_refused
    is_among install-node.rules "$listed" || fail "sha256sum.txt is damaged: it omits install-node.rules" "$COPY_AGAIN"
    is_among "$arch" "$(rule architectures)" ||
        fail "this node is $arch, and the kit is for $(rule architectures)" "make the kit with --arch $arch"
    for file in "$kit/linux-$arch/install.sh" "$kit/linux-$arch/rke2.linux-$arch.tar.gz" \
        "$kit/linux-$arch/sha256sum-$arch.txt" "$kit/linux-$arch/rke2-images.linux-$arch.tar.zst" \
        "$kit/linux-$arch"/rke2-images*.tar*; do
        is_among "${file#"$kit"/}" "$listed" || fail "sha256sum.txt does not vouch for ${file#"$kit"/}" \
            "if you added the file, run \`rke2-xtask seal\` on the kit; otherwise $COPY_AGAIN"
    done
}

read_rules() {
    [ -f "$rules" ] || fail "$kit has no install-node.rules" "$COPY_AGAIN"
    [ "$(rule format)" = 1 ] || fail "this script cannot read install-node.rules" "use the script that came with the kit"
    release=$(rule release)
}

# The rest of each line of the rules that starts with these words.
rule() { start="$* " awk 'index($0, ENVIRON["start"]) == 1 { print substr($0, length(ENVIRON["start"]) + 1) }' "$rules"; }

# For awk: a number that puts releases such as v1.34.2+rke2r1 in order.
RANK='function rank(release, part) {
    split(release, part, /[^0-9]+/)
    revision = match(release, /rke2r[0-9]+/) ? substr(release, RSTART + 5, RLENGTH - 5) : 0
    return ((part[2] * 1000 + part[3]) * 1000 + part[4]) * 100 + revision
}'

is_older() { awk -v this="$1" -v that="$2" "$RANK"' BEGIN { exit !(rank(this) < rank(that)) }'; }

# RELEASE WORD...: like `rule`, for the lines whose next two words are a range that holds the release.
rule_for() {
    subject=$1
    shift
    rule "$@" | awk -v release="$subject" "$RANK"'
        rank($1) <= rank(release) && ($2 == "-" || rank(release) < rank($2)) { sub(/^[^ ]+ [^ ]+ ?/, ""); print }'
}

# v1.34.2, of v1.34.2-rc1+rke2r1. A kubelet's version need not have the rest of its release's name.
kubernetes_of() { say "${1%%[-+]*}"; }

imports_while_running() { [ -n "$(rule_for "$1" imports)" ]; }
