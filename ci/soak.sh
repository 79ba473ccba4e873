#!/usr/bin/env bash
# Explores the gallery's twins and our own tracer over many seeds: 10,000, or as many as are given.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/build.sh
for scenario in build/fixtures/gallery/*_fixed.yaml \
    build/fixtures/probes/{stress-1,unload-blocked}{,.tp}.yaml; do
    build/ntsim explore "$scenario" --seeds "${1:-10000}"
done
echo "soak: nothing found"
