#!/usr/bin/env bash
# Explores the gallery's twins and our own tracer over many seeds: 10,000, or as many as are given.
# Then it decodes each sample scenario under every way of tracing with Intel PT.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/build.sh
for scenario in build/fixtures/gallery/*_fixed.yaml \
    build/fixtures/probes/{stress-1,unload-blocked}{,.tp}.yaml; do
    build/ntsim explore "$scenario" --seeds "${1:-10000}"
done
build/tests/test_pt_runs all build/fixtures/scenarios/*.yaml
echo "soak: nothing found"
