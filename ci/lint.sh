#!/usr/bin/env bash
# Checks the layout of all C, runs clang-tidy on it, runs shellcheck on all scripts, and checks the viewer's types.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/setup.sh --dev
cmake -S . -B build -G Ninja --log-level=WARNING >/dev/null

folders=(cores fakekernel fixtures sim vmtests)
find "${folders[@]}" -name '*.[ch]' -print0 | xargs -0 clang-format-19 --dry-run --Werror
shellcheck ci/*.sh .ci/run ci/package/*sh vmtests/tests/*.sh
sim/views/tests/browser/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --noUnusedLocals \
    --target es2022 --moduleDetection force sim/views/viewer/viewer.js
node --check sim/views/tests/browser/viewer.test.js

# tidy PICK: checks the files on standard input. Of a file's compile commands it takes one, and
# PICK says which: max_by for x86's where there is one, min_by for another's.
tidy() {
    mkdir -p build/lint
    jq "group_by(.file) | map($1(.command | contains(\"i686-pc-windows\")))" \
        build/compile_commands.json >build/lint/compile_commands.json
    xargs -n 4 -P "$(nproc)" clang-tidy-19 -p build/lint --quiet \
        2> >(grep -Ev 'warnings? generated|Processing file' >&2)
}

find "${folders[@]}" -name '*.c' | tidy min_by
grep -rlE --include='*.c' '_WIN64|__x86_64__|__i386__' "${folders[@]}" | tidy max_by
echo "lint: clean"
