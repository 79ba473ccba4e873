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

# The least of three runs' seconds.
seconds() {
    local start
    for _ in 1 2 3; do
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

printf '%-44s %-12s %s\n' '' target measured
sim=$(seconds "$ntsim" run "$build/fixtures/demo.sys")
qemu=$(seconds "$ntsim" run "$build/fixtures/demo.sys" --machine qemu)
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

few=$(seconds "$ntsim" run "$(calls 100000 fbt:cost:add)" -o few.trace)
many=$(seconds "$ntsim" run "$(calls 1000000 fbt:cost:add)" -o many.trace)
"$ntsim" run "$build/fixtures/conformance.sys" --probe 'fbt:nt:*' -o kernel.trace --report kernel.json >/dev/null 2>&1
row 'Bytes an event, the whole kernel' '12 or less' '%.1f' "$(stat -c %s kernel.trace) / $(jq .events.written kernel.json)"
row 'Summary, millions of events a second' '20 or more' '%.1f' "2 / $(seconds "$ntsim" show many.trace --format summary)"

row 'Ten times the events: time to record' '10 or less' '%.1f' "$many / $few"
for format in tree summary jsonl perfetto folded; do
    row "Ten times the events: $format" '10; 1' '%.1f in time; %.2f in memory' \
        "$(seconds "$ntsim" show many.trace -f $format) / $(seconds "$ntsim" show few.trace -f $format),
         $(peak_kib "$ntsim" show many.trace -f $format) / $(peak_kib "$ntsim" show few.trace -f $format)"
done
