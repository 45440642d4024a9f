#!/bin/sh
# Runs a service's command line, and records its process ID, output and end in the folder $1.
state=$1
shift
exec </dev/null >>"$state/log" 2>&1
if [ -e "$state/environment" ]; then
    while read -r pair || [ -n "$pair" ]; do
        # Windows' PATH is of no use to this shell.
        [ "${pair%%=*}" = PATH ] || export "${pair?}"
    done <"$state/environment"
fi
if [ -e "$state/idle" ]; then
    sleep 600 &
else
    wine "$@" &
fi
echo $! >"$state/pid.partial"
mv "$state/pid.partial" "$state/pid"
wait
touch "$state/ended"
