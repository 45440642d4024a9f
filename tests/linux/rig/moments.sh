#!/bin/sh
# Keeps each state that a kill could leave behind.
#
#   moments.sh record COMMAND...   runs the command, and keeps the node's state before each change in /moments/N
#   moments.sh restore N           puts the node into that state
set -eu
STATE='/etc /run /usr/local /var'

keep() {
    # shellcheck disable=SC2086
    now=$(/usr/bin/find $STATE ! -type d ! -path '*/install-node/tmp/*' ! -name lock ! -name '*.new' -printf '%p %s\n' | cksum)
    [ "$now" != "$(cat /moments/last)" ] || return 0
    echo "$now" >/moments/last
    count=$(($(cat /moments/count) + 1))
    echo "$count" >/moments/count
    mkdir "/moments/$count"
    # shellcheck disable=SC2086
    (cd / && cp -a --parents $STATE "/moments/$count")
}

case ${0##*/}-${1-} in
moments.sh-record)
    shift
    rm -rf /moments
    mkdir -p /moments/bin
    echo 0 | /usr/bin/tee /moments/count >/moments/last
    for program in mv rm tar touch sleep; do ln -s "$0" "/moments/bin/$program"; done
    PATH=/moments/bin:$PATH "$@" >&2
    cat /moments/count
    ;;
moments.sh-restore)
    PATH=/usr/bin:/bin
    # shellcheck disable=SC2086
    rm -rf $STATE
    cp -a "/moments/$2/." /
    ;;
*)
    own_path=${PATH#/moments/bin:}
    PATH=/usr/bin:/bin
    keep
    PATH=$own_path exec "${0##*/}" "$@"
    ;;
esac
