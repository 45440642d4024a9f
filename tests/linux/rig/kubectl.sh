#!/bin/sh
# The cluster of a node that is alone, for the tests that inject faults.
case $* in
*' get nodes '*) [ ! -e /etc/faults/cluster ] ;;
*' get node '*)
    read -r release </run/rke2/release
    if [ -e /etc/faults/network ]; then echo "$release False"; else echo "$release True"; fi
    ;;
esac
