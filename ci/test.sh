#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests, but for those that ci/test-long.sh runs.
# Any arguments go to CTest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh --dev
ci/build.sh
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error --label-exclude long "$@"
