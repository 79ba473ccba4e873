#!/usr/bin/env bash
# fuzz-run.sh BUILD SECONDS [TARGET...]: makes seeds from a finished build, and fuzzes from them.
# With 0 seconds it only replays the seeds.
set -euo pipefail

fail() {
    printf 'fuzz: %s\n' "$@" >&2
    exit 1
}

[[ ${2:-} =~ ^[0-9]+$ ]] || fail "the time for each target must be a number of seconds"
cd "$1"
seconds=$2
shift 2
(($# > 0)) || set -- pe unwind pdb trace ipt ipt_packets ipt_input dump ntfs

# Small files, since a mutation should have a fair chance to hit something that is read.
seed_pe() {
    cp fixtures/{demo.sys,counter.dll,hello.exe} tests/unwind/forms.dll "$1"
    for name in demo.sys counter.dll helpers.sys; do
        cp "fixtures/x86/$name" "$1/x86-$name"
    done
    printf 'LIBRARY gnu.dll\nEXPORTS\na_long_name\nby_name = gnu.a_long_name\nby_number = "gnu.dll.#1"\n' \
        >fuzz/gnu.def
    echo 'int a_long_name(void) { return 0; }' |
        x86_64-w64-mingw32-gcc -shared -nostdlib -Wl,--entry,0 -o "$1/gnu.dll" fuzz/gnu.def -x c -
}

seed_unwind() {
    cp fixtures/{demo.sys,cpu_faults.sys} tests/unwind/forms.dll "$1"
}

seed_pdb() {
    cp fuzz/signatures/*.pdb fixtures/visitor.pdb "$1"
}

seed_ipt() {
    for number in {0..7}; do
        fuzz/ipt_seed "$number" >"$1/$number"
    done
}

seed_ipt_packets() {
    seed_ipt "$1"
}

seed_dump() {
    fuzz/file_seeds dump "$1"
}

# The MFT is at the start, and nothing behind it is read.
seed_ntfs() {
    truncate -s 2M fuzz/ntfs.img
    PATH=$PATH:/usr/sbin mkntfs -qFQ fuzz/ntfs.img >fuzz/seed.log 2>&1 || fail "$(<fuzz/seed.log)"
    head -c 48K fuzz/ntfs.img >"$1/volume"
}

# trace FOLDER NAME STATUS ARGUMENT...: a run's trace, as it is and unpacked.
trace() {
    local seed=$1/$2 expected=$3 status=0
    shift 3
    ./ntsim run "$@" -o "$seed.trace" >"fuzz/seed.log" 2>&1 || status=$?
    ((status == expected)) || fail "ntsim run $* ended with status $status:" "$(<fuzz/seed.log)"
    fuzz/unpack_trace "$seed.trace" "$seed.plain"
}

seed_trace() {
    trace "$1" calls 0 fixtures/demo.sys --probe 'fbt:demo:*'
    trace "$1" places 0 fixtures/x86/demo.sys --probe 'tp:demo:DriverEntry+*' --cpus 2
    trace "$1" crash 4 fixtures/demo.sys --probe fbt:nt:MmAccessFault --probe fbt:nt:KiDoubleFault \
        --unsafe-thunk
    trace "$1" services 0 fixtures/files.exe fixtures/etw/provider.sys --stacks \
        --probe 'syscall::Nt*File' --probe etw::
    trace "$1" system 0 fixtures/system/timeline.yaml --arch x64
    fuzz/data_trace fuzz/signatures/x64.dll "$1/data.trace"
    fuzz/unpack_trace "$1/data.trace" "$1/data.plain"
}

seed_ipt_input() {
    fuzz/file_seeds etl "$1"
    printf '\10\0\0\0\0\0\0\0%b\40\0\0\0\40\0\0\0' "$(printf '\\0%.0s' {1..12})" >"$1/ring"
    fuzz/ipt_seed 0 | tail -c +769 >>"$1/ring"
    printf 'programs: [../fixtures/hello.exe]\nprocessor-trace: {timing: cyc, buffer-size: 4}\n' >fuzz/pt.yaml
    trace "$1" own 0 fuzz/pt.yaml
}

for target; do
    program=fuzz/fuzz_$target folder=fuzz/$target
    [[ -x $program ]] || fail "there is no $PWD/$program. Run ci/setup.sh --dev, and build."
    rm -rf "$folder/seeds"
    mkdir -p "$folder/seeds" "$folder/corpus"
    "seed_$target" "$folder/seeds"

    arguments=(-max_total_time="$seconds" -print_final_stats=1 "$folder/corpus" "$folder/seeds")
    ((seconds > 0)) || arguments=(-runs=0 "$folder/seeds")
    # The mask drops the warnings that damaged input draws, and keeps the sanitizers' reports.
    if ! G_SLICE=always-malloc "$program" -timeout=10 -close_fd_mask=2 \
        -artifact_prefix="$PWD/$folder/" "${arguments[@]}" >"$folder/log" 2>&1; then
        tail -n 60 "$folder/log" >&2
        fail "$target has a finding. To see it again: $PWD/$program FILE"
    fi
    echo "$target: $(grep -a '^#.*DONE' "$folder/log")"
done
echo "fuzz: nothing found"
