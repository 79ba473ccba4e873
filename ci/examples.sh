#!/usr/bin/env bash
# examples.sh BUILD PAGE: runs the examples of a Markdown page in order, with samples as the user's files.
#
#   sh     Each line must succeed. One that runs a script of ci/ is left to CI itself.
#   yaml   A scenario. It is saved under the name in its first line's comment, or else run.
#   text   Output. Each line must have been printed so far, but for its times and addresses.
set -euo pipefail
build=$1 page=$2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
ln -s "$build" build
PATH=$build:$PATH
cp build/fixtures/{echo.sys,echo.pdb,demo.pdb} .
mkdir x86
cp build/fixtures/x86/echo.sys x86
cp build/fixtures/demo.sys their.sys
cp build/fixtures/files.exe their.exe
cp build/fixtures/plugins/log_calls.dll their.dll

fail() {
    echo "examples: $page: $1" >&2
    exit 1
}

# Takes any free port, and lets the guest run to its end.
debug() {
    local notice pid
    coproc { exec bash -c "${1/--gdb 1234/--gdb 0}" >>output; } 2>&1
    pid=$COPROC_PID
    read -r notice <&"${COPROC[0]}"
    gdb -nx -batch -ex "target remote 127.0.0.1:$(tr -dc 0-9 <<<"${notice##*:}")" -ex continue >/dev/null
    wait "$pid"
}

run() {
    echo "\$ $1"
    case $1 in
    ci/*) ;;
    *'--gdb 1234'*) debug "$1" || fail "this failed: $1" ;;
    *) bash -c "$1" >>output </dev/null || fail "this failed: $1" ;;
    esac
}

blur() {
    sed -E 's/0x[0-9a-f]{8,}/ADDRESS/g; s/[0-9]+\.[0-9]{3}/TIME/g; s/ +/ /g'
}

# finish_block LANGUAGE LINE...
finish_block() {
    local language=$1 line name
    shift
    case $language in
    sh)
        for line; do run "$line"; done
        ;;
    yaml)
        [[ $1 == '# '* ]] && name=${1#'# '} || name=example.yaml
        mkdir -p "$(dirname "$name")"
        printf '%s\n' "$@" >"$name"
        [[ $name != example.yaml ]] || run 'ntsim run example.yaml'
        ;;
    text)
        line=$(printf '%s\n' "$@" | blur | grep -vxF -f <(blur <output)) && fail "nothing printed: $line"
        ;;
    esac
    return 0
}

block=()
mapfile -t lines <"$page"
for line in "${lines[@]}"; do
    if [[ $line == '```'* ]] && ((${#block[@]} == 0)); then
        block=("${line:3}")
    elif [[ $line == '```' ]]; then
        finish_block "${block[@]}"
        block=()
    elif ((${#block[@]} > 0)); then
        block+=("$line")
    fi
done
[[ -s output ]] || fail "no example printed anything"
