#!/usr/bin/env bash
# Measures ntsim's speed beside its peers, in about two minutes. docs/benchmarks.md has the method.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export LC_ALL=C

ci/setup.sh --dev
ci/build.sh >/dev/null
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
ln -s "$PWD/build/fixtures" "$scratch"
PATH=$PWD/build:$PATH
cd "$scratch"

# race ROUNDS COMMAND...: sets `t` to each command's least time in seconds. They take turns, so that
# all meet the same host. A command is split at its spaces.
race() {
    local rounds=$1 command words start
    shift
    for _ in $(seq "$rounds"); do
        for command; do
            read -ra words <<<"$command"
            start=$EPOCHREALTIME
            "${words[@]}" >/dev/null
            echo "$start $EPOCHREALTIME"
        done
    done >clock
    mapfile -t t < <(awk -v n=$# '{ i = (NR - 1) % n } NR <= n || $2 - $1 < t[i] { t[i] = $2 - $1 }
                                  END { for (i = 0; i < n; i++) print t[i] }' clock)
}

peak_kib() {
    local words
    read -ra words <<<"$1"
    /usr/bin/time --format=%M --output=peak "${words[@]}" >/dev/null
    cat peak
}

# row LABEL TARGET FORMAT EXPRESSION
row() {
    awk "BEGIN { printf \"%-44s %-12s $3\\n\", \"$1\", \"$2\", $4 }"
}

# scaling LABEL SMALL_COMMAND LARGE_COMMAND
scaling() {
    race 3 "$2" "$3"
    row "Ten times the $1" '10; 1' '%.1f in time; %.2f in memory' \
        "${t[1]} / ${t[0]}, $(peak_kib "$3") / $(peak_kib "$2")"
}

# calls COUNT: the name of a scenario that makes so many calls.
calls() {
    printf 'drivers: fixtures/probes/cost.sys\nsteps: [open: \\Device\\cost, write: {data: {text: call %d}}]\n' \
        "$1" >"$1.yaml"
    echo "$1.yaml"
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

printf '%-44s %-12s %s\n' '' target measured
race 30 'ntsim run fixtures/demo.sys --machine '{sim,qemu}
row 'Start to exit, QEMU / simulator' '4 or more' '%.1f (%.0f ms, %.0f ms)' "${t[1]} / ${t[0]}, ${t[1]} * 1e3, ${t[0]} * 1e3"

race 12 "ntsim run "{"$(calls 1)","$(calls 30000000)"}" --machine "{sim,qemu}
sim="(${t[2]} - ${t[0]}) / 0.03" qemu="(${t[3]} - ${t[1]}) / 0.03"
row 'Call-heavy code, QEMU / simulator' '0.7 or more' '%.2f (%.0f ns, %.0f ns a call)' "($qemu) / ($sim), $qemu, $sim"

race 12 'ntsim-embed 5000000'{' unprobed',} 'uftrace record --no-libcall -P square ntsim-embed '{1,5000000}' unprobed'
[[ $(uftrace report) == *' 5000000  square'* ]] || { echo 'bench: uftrace has missed calls' >&2; exit 1; }
ours="(${t[1]} - ${t[0]}) / 0.005" theirs="(${t[3]} - ${t[2]} - ${t[0]}) / 0.005"
row 'A native traced call, fbt / uftrace' '0.5 or less' '%.2f (%.0f ns, %.0f ns)' "($ours) / ($theirs), $ours, $theirs"

ntsim run fixtures/conformance.sys --probe 'fbt:nt:*' -o kernel.trace --report kernel.json >/dev/null 2>&1
row 'Bytes an event, the whole kernel' '12 or less' '%.1f' "$(stat -c %s kernel.trace) / $(jq .events.written kernel.json)"

record_few="ntsim run $(calls 100000) --probe fbt:cost:add -o few.trace"
record_many="ntsim run $(calls 1000000) --probe fbt:cost:add -o many.trace"
race 1 "$record_many"
race 30 'ntsim show many.trace --format summary'
row 'Summary, millions of events a second' '20 or more' '%.1f' "2 / ${t[0]}"

scaling 'run length' "ntsim run $(calls 3000000)" "ntsim run $(calls 30000000)"
scaling 'events: recording' "$record_few" "$record_many"
for format in tree summary jsonl perfetto folded; do
    scaling "events: $format" "ntsim show "{few,many}".trace --format $format"
done
few=$(functions 1500) many=$(functions 15000)
for provider in fbt tp; do
    race 3 "ntsim run "{"$few","$many"}" --probe $provider:f*:* -o run.trace"
    row "Ten times the probes: $provider" '10' '%.1f in time' "${t[1]} / ${t[0]}"
done
