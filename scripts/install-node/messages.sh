# What the script tells the person at the node.

say() { printf '%s\n' "$*"; }

# CAUSE FIX
complain() { printf 'error: %s\nhint: %s\n' "$1" "$2" >&2; }

fail() {
    complain "$@"
    exit 1
}

# Like `fail`, but it lets the other checks run, so that one run names every obstacle.
is_refused=no
refuse() {
    complain "$@"
    is_refused=yes
}

stop_if_refused() { [ "$is_refused" = no ] || exit 1; }

# A word as it must be typed into a shell.
quoted() {
    case $1 in
    *[!A-Za-z0-9_./+=:-]*) printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")" ;;
    *) printf %s "$1" ;;
    esac
}

# WORD LIST, where spaces or line ends part the list.
is_among() {
    case " $2 " in
    *[[:space:]]"$1"[[:space:]]*) return 0 ;;
    *) return 1 ;;
    esac
}
