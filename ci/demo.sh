#!/usr/bin/env bash
# Installs what is missing, builds, traces a driver, and reproduces NTrace's triple fault.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ci/build.sh >&2

heading() {
    printf '\n=== %s\n' "$*"
}

# Shows a command, runs it, and checks its exit status.
expect() {
    local expected=$1 status=0
    shift
    printf '\n$ %s\n' "${*@Q}" | sed -E "s/'([[:alnum:]/:._-]+)'/\1/g"
    "$@" 2>&1 || status=$?
    if ((status != expected)); then
        echo "demo: that ended with status $status, not $expected" >&2
        exit 1
    fi
}

driver=build/fixtures/demo.sys
probes=(--probe fbt:nt:MmAccessFault --probe fbt:nt:KiDoubleFault)

heading "Trace a driver"
expect 0 build/ntsim run "$driver" --probe 'fbt:demo:*' -o build/demo.trace
expect 0 build/ntsim show build/demo.trace

heading "Probe the page-fault and double-fault handlers with a thunk that touches pageable memory"
expect 4 build/ntsim run "$driver" "${probes[@]}" --unsafe-thunk

heading "The same probes, through the safe thunk"
expect 0 build/ntsim run "$driver" "${probes[@]}" -o build/demo-safe.trace
expect 0 build/ntsim show build/demo-safe.trace
