#!/usr/bin/env bash
# Measures ntsim's speed beside its peers, in about a minute. docs/benchmarks.md has the method.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export LC_ALL=C

ci/setup.sh --dev
ci/build.sh >/dev/null
build=$PWD/build
ntsim=$build/ntsim
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The least of some runs' seconds: three, or $runs.
seconds() {
    local start
    for _ in $(seq "${runs:-3}"); do
        start=$EPOCHREALTIME
        "$@" >/dev/null || exit
        echo "$start $EPOCHREALTIME"
    done | awk 'NR == 1 || $2 - $1 < least { least = $2 - $1 } END { print least }'
}

peak_kib() {
    /usr/bin/time --format=%M --output=peak "$@" >/dev/null
    cat peak
}

# row LABEL TARGET FORMAT EXPRESSION
row() {
    awk "BEGIN { printf \"%-44s %-12s $3\\n\", \"$1\", \"$2\", $4 }"
}

# calls COUNT [PROBE]: the name of a scenario that makes so many calls.
calls() {
    printf 'drivers: "%s"\nprobes: [%s]\nsteps: [open: \\Device\\cost, write: {data: {text: call %d}}]\n' \
        "$build/fixtures/probes/cost.sys" "${2:-}" "$1" >"$1${2:+-traced}.yaml"
    echo "$1${2:+-traced}.yaml"
}

# functions COUNT: the name of a driver that has so many functions, and calls each once.
functions() {
    {
        echo 'static volatile int sum;'
        seq "$1" | sed 's/.*/__attribute__((noinline)) void f&(void) { sum += &; }/'
        echo 'int DriverEntry(void) {'
        seq "$1" | sed 's/.*/f&();/'
        echo 'return 0; }'
    } | x86_64-w64-mingw32-gcc -x c - -O1 -shared -nostdlib -Wl,--subsystem,native,--entry,DriverEntry -o "f$1.sys"
    echo "f$1.sys"
}

# scaling LABEL SMALL LARGE ARGUMENT...: runs ntsim with each of the two as its last argument.
scaling() {
    local label=$1 small=$2 large=$3
    shift 3
    row "Ten times the $label" '10; 1' '%.1f in time; %.2f in memory' \
        "$(seconds "$ntsim" "$@" "$large") / $(seconds "$ntsim" "$@" "$small"),
         $(peak_kib "$ntsim" "$@" "$large") / $(peak_kib "$ntsim" "$@" "$small")"
}

printf '%-44s %-12s %s\n' '' target measured
sim=$(runs=20 seconds "$ntsim" run "$build/fixtures/demo.sys")
qemu=$(runs=20 seconds "$ntsim" run "$build/fixtures/demo.sys" --machine qemu)
row 'Start to exit, QEMU / simulator' '4 or more' '%.1f (%.0f ms, %.0f ms)' "$qemu / $sim, $qemu * 1e3, $sim * 1e3"

for machine in sim qemu; do
    short=$(seconds "$ntsim" run "$(calls 1)" --machine $machine)
    long=$(seconds "$ntsim" run "$(calls 30000000)" --machine $machine)
    declare "$machine=($long - $short) / 0.03"
done
row 'Call-heavy code, QEMU / simulator' '0.7 or more' '%.2f (%.0f ns, %.0f ns a call)' "($qemu) / ($sim), $qemu, $sim"

embed=$build/ntsim-embed
plain=$(seconds "$embed" 5000000 unprobed)
ours=$(seconds "$embed" 5000000)
start=$(seconds uftrace record --no-libcall -P square "$embed" 1 unprobed)
theirs=$(seconds uftrace record --no-libcall -P square "$embed" 5000000 unprobed)
[[ $(uftrace report) == *' 5000000  square'* ]] || { echo 'bench: uftrace has missed calls' >&2; exit 1; }
ours="($ours - $plain) / 0.005" theirs="($theirs - $start - $plain) / 0.005"
row 'A native traced call, fbt / uftrace' '0.5 or less' '%.2f (%.0f ns, %.0f ns)' "($ours) / ($theirs), $ours, $theirs"

"$ntsim" run "$(calls 100000 fbt:cost:add)" -o few.trace
"$ntsim" run "$(calls 1000000 fbt:cost:add)" -o many.trace
"$ntsim" run "$build/fixtures/conformance.sys" --probe 'fbt:nt:*' -o kernel.trace --report kernel.json >/dev/null 2>&1
row 'Bytes an event, the whole kernel' '12 or less' '%.1f' "$(stat -c %s kernel.trace) / $(jq .events.written kernel.json)"
row 'Summary, millions of events a second' '20 or more' '%.1f' "2 / $(seconds "$ntsim" show many.trace --format summary)"

scaling 'run length' "$(calls 3000000)" "$(calls 30000000)" run
scaling 'events: recording' "$(calls 100000 fbt:cost:add)" "$(calls 1000000 fbt:cost:add)" run -o run.trace
for format in tree summary jsonl perfetto folded; do
    scaling "events: $format" few.trace many.trace show --format $format
done
few=$(functions 1500) many=$(functions 15000)
for provider in fbt tp; do
    row "Ten times the probes: $provider" '10' '%.1f in time' \
        "$(seconds "$ntsim" run "$many" -p "$provider:f*:*" -o run.trace) / $(seconds "$ntsim" run "$few" -p "$provider:f*:*" -o run.trace)"
done
