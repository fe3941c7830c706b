#!/usr/bin/env bash
# Build the image with buildah, search through it, and stop it. Run as root; it needs no container engine.
# BASE may name a local base image. Without it, debootstrap makes one from apt's mirror, which is kept for next time.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
container=
trap '[ -z "$container" ] || buildah rm "$container" >/dev/null; rm -rf "$work"' EXIT
export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot

if [ -z "${BASE:-}" ]; then
    BASE=localhost/bitnear-base
    if ! buildah inspect --type image "$BASE" >/dev/null 2>&1; then
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | head -1)
        # Debian 14 is the first with Python 3.14. An older debootstrap makes it by the script for sid.
        debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates forky "$work/root" "$mirror" sid | tail -1
        base=$(buildah from scratch)
        buildah add --quiet "$base" "$work/root" /
        buildah commit --quiet --rm "$base" "$BASE"
    fi
fi
# A package proxy's certificate is mounted for the build, and is no part of the image.
buildah build --pull-never --format docker --build-arg BASE="$BASE" ${PIP_CERT:+-v "$PIP_CERT:$PIP_CERT:ro"} -t localhost/bitnear .

container=$(buildah from --pull-never localhost/bitnear)
health=$(buildah inspect --format '{{index .Docker.Config.Healthcheck.Test 3}}' "$container")
install -d -o 10001 -g 10001 "$work/data"
install -d "$work/nothing"
# buildah shares the host's network, so the service is kept to loopback.
buildah run -v "$work/data:/data" -v "$work/nothing:/tmp:ro" -v "$work/nothing:/var/tmp:ro" \
    -e BITNEAR_HOST=127.0.0.1 -e BITNEAR_PORT=0 -e BITNEAR_API_KEY=trial -e HEALTH="$health" \
    "$container" -- python3 - <<'PYTHON'
import os, subprocess, sys, time

import httpx

assert os.getuid() == 10001
for start in "cold", "warm":
    began = time.monotonic()
    server = subprocess.Popen(["bitnear", "serve", "--demo"], stdout=subprocess.PIPE, text=True)
    try:
        url = server.stdout.readline().split()[-1]
        print(f"{start} start: ready in {time.monotonic() - began:.1f} s")
        port = {"BITNEAR_PORT": url.rpartition(":")[2]}
        subprocess.run([sys.executable, "-c", os.environ["HEALTH"]], env=os.environ | port, check=True)
        with httpx.Client(base_url=url, headers={"Authorization": "Bearer trial"}, trust_env=False) as http:
            digits = http.get("/collections/digits/export?format=csv").raise_for_status().content
            assert http.post("/collections/copy/import?format=csv", content=digits).json()["imported"] == 1797
            hits = http.post("/collections/copy/search", json={"id": "0", "k": 3}).json()["hits"]
            assert [hit["metadata"] for hit in hits] == [{"label": 0}] * 3, hits
    finally:
        server.terminate()
    assert server.wait() == 0
print("the image works")
PYTHON
