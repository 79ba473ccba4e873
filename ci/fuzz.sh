#!/usr/bin/env bash
# Fuzzes the PE, unwind, PDB, trace and Intel PT readers: each for 600 seconds, or as many as are given.
# Names after the seconds choose among pe, unwind, pdb, trace and ipt.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh --dev
ci/build.sh
ci/fuzz-run.sh build "${1:-600}" "${@:2}"
