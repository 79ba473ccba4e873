#!/usr/bin/env bash
# Fuzzes the file readers: each for 600 seconds, or as many as are given.
# Names after the seconds choose among the targets in docs/fuzzing.md.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh --dev
ci/build.sh
ci/fuzz-run.sh build "${1:-600}" "${@:2}"
