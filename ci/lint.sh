#!/usr/bin/env bash
# Checks the layout of all C, runs clang-tidy on it, and runs shellcheck on all scripts.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh --dev
cmake -S . -B build -G Ninja --log-level=WARNING >/dev/null

folders=(cores fakekernel fixtures sim vmtests)
find "${folders[@]}" -name '*.[ch]' -print0 | xargs -0 clang-format-19 --dry-run --Werror
shellcheck ci/*.sh .ci/run
find "${folders[@]}" -name '*.c' -print0 |
    xargs -0 -n 4 -P "$(nproc)" clang-tidy-19 -p build --quiet 2> >(grep -Ev 'warnings? generated|Processing file' >&2)
echo "lint: clean"
