#!/usr/bin/env bash
# Installs what is missing, and builds build/ntsim with its guest images and the sample drivers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh
cmake -S . -B build -G Ninja --log-level=WARNING >/dev/null
cmake --build build
