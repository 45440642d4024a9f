#!/bin/sh
# shellcheck source-path=SCRIPTDIR
# Installs or upgrades RKE2 on this Linux node, from the kit in which this script lies.
#
# What is true of a release stands in install-node.rules, which `rke2-xtask kit` writes. This script finds out what is
# true of the node. It needs a POSIX shell and awk, and the common tools that coreutils or busybox have.
set -eu
# `main` replaces this. Without it, a copy that was cut short would do nothing and report success.
trap 'echo "error: install-node.sh is cut short: copy the kit again" >&2; exit 1' EXIT
export LC_ALL=C
umask 022
kit=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

. "$kit/install-node/messages.sh"
. "$kit/install-node/kit.sh"
. "$kit/install-node/config.sh"
. "$kit/install-node/node.sh"
. "$kit/install-node/record.sh"
. "$kit/install-node/archives.sh"
. "$kit/install-node/check.sh"
. "$kit/install-node/cluster.sh"
. "$kit/install-node/health.sh"
. "$kit/install-node/rollback.sh"
. "$kit/install-node/upgrade.sh"

usage() {
    cat <<'END'
Usage: sh install-node.sh server|agent [--check | --stage | --rollback] [OPTION...]

With none of the three, it installs or upgrades RKE2, and waits until the node is healthy.

  --check               Say whether this node can take the kit, and change nothing
  --stage               Only put the kit's images in place. Do this on every node before any is upgraded
  --rollback            Undo the upgrade. On a server, print the commands that restore its snapshot
  --skip-cluster-check  Upgrade without asking the cluster about its other nodes
  --timeout SECONDS     How long to wait for the node [default: 900]
END
}

wrong_usage() {
    printf 'error: %s\n\n' "$1" >&2
    usage >&2
    exit 2
}

read_arguments() {
    role='' job=upgrade asks_cluster=yes timeout=900
    while [ $# -gt 0 ]; do
        case $1 in
        server | agent)
            [ -z "$role" ] || wrong_usage "a node is either a server or an agent"
            role=$1
            ;;
        --check | --stage | --rollback)
            [ "$job" = upgrade ] || wrong_usage "--$job and $1 do not go together"
            job=${1#--}
            ;;
        --skip-cluster-check) asks_cluster=no ;;
        --timeout=*) timeout=${1#*=} ;;
        --timeout)
            timeout=${2-}
            [ $# -eq 1 ] || shift
            ;;
        -h | --help)
            usage
            exit 0
            ;;
        *) wrong_usage "there is no argument $1" ;;
        esac
        shift
    done
    [ -n "$role" ] || wrong_usage "say whether this node is a server or an agent"
    case $timeout in
    '' | 0* | *[!0-9]* | ??????????*) wrong_usage "--timeout takes a number of seconds" ;;
    esac
}

main() {
    trap unlock EXIT
    trap 'exit 1' HUP INT TERM
    read_arguments "$@"
    list_kit
    # Going back only needs to know which kit this is, and must work on a full disk.
    [ "$job" = rollback ] || check_kit
    read_rules
    [ "$job" = check ] || [ "${release%.sample}" = "$release" ] ||
        fail "$release is a sample, and not RKE2" "try it with --check, or make a kit from a real release"
    read_node
    [ "$job" = rollback ] || check_node
    case $job in
    check) report_check ;;
    stage) stage ;;
    upgrade) upgrade ;;
    rollback) roll_back ;;
    esac
}

main "$@"
