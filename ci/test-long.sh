#!/usr/bin/env bash
# Runs the tests that are labelled `long`, and then the others with the host's code under ASan and UBSan.
# Any arguments go to CTest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh --dev
ci/build.sh
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error --label-regex long "$@"

cmake -S . -B build/sanitized -G Ninja -DNTSIM_SANITIZE=ON --log-level=WARNING >/dev/null
cmake --build build/sanitized
ctest --test-dir build/sanitized --parallel "$(nproc)" --output-on-failure --no-tests=error --label-exclude long "$@"
