#!/usr/bin/env bash
# isolated.sh COMMAND...: run a command that starts Ray, in a network that has nothing but loopback.
# Ray probes cloud metadata addresses and contacts outside hosts, even with its dashboard and statistics off.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
echo '{}' >"$HOME/ray_bootstrap_config.yaml" # skips the metadata probes
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export HOME RAY_TMPDIR=$HOME RAY_AUTH_MODE=token RAY_AUTH_TOKEN
export RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:18099/ # tests/local_ray.py listens there

options=(--net)
[ "$(id -u)" = 0 ] || options+=(--map-root-user)
unshare "${options[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
