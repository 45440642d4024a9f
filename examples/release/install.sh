#!/bin/sh
# This stands in for RKE2's install.sh, which would install the tarball beside it and each rke2-images-* archive.
echo "This release is a sample, and not RKE2, so nothing was installed." >&2
exit 1
