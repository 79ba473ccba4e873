#!/usr/bin/env bash
# check.sh SOURCE BUILD: installs ntsim in each way, outside both folders, and uses what is installed.
set -euo pipefail
source=$1 build=$2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "packages: line $LINENO failed" >&2' ERR
cd "$scratch"
cp "$build/fixtures/demo.sys" "$build/fixtures/demo.pdb" .

# Without its own guest images it must fail, which shows that it has not used the build folder's.
use() {
    local ntsim=$1/bin/ntsim
    "$ntsim" run demo.sys --probe 'fbt:demo:*' -o run.trace >/dev/null
    [[ $("$ntsim" show run.trace) == *'demo!Fib('* ]]
    [[ $(ldd "$ntsim") != *"$source"* ]]
    "$ntsim" doctor >/dev/null
    mv "$1/lib/ntsim/guest" "$1/lib/ntsim/away"
    [[ $("$ntsim" run demo.sys 2>&1) == *"$1/lib/ntsim/guest"* ]]
    ls "$1"/lib/ntsim/windows/{prepare.cmd,x{86,64}/{ntsimctl.exe,ntsim-agent.dll,tracer.sys}} \
        "$1/include/ntsim/cores/ports/nt/plugin.h" >/dev/null
}

embed() {
    cmake -S "$source/cores/library/example" -B "$1" -G Ninja "$2" --log-level=WARNING >/dev/null
    cmake --build "$1" >/dev/null
    [[ $("$1/embed") == $'square(3) = 9\nsquare(9) = 81' ]]
}

# Libraries never come from the current folder.
: >libpopt.so.0
"$build/ntsim" --version >/dev/null
rm libpopt.so.0

cmake --install "$build" --prefix "$scratch/first" >/dev/null
mv first installed
use "$scratch/installed"

cpack --config "$build/CPackConfig.cmake" -B packages >/dev/null
mkdir tarball
tar -xzf packages/*.tar.gz -C tarball --strip-components=1
use "$scratch/tarball"
dpkg-deb --extract packages/*.deb deb
use "$scratch/deb/usr"
[[ $(dpkg-deb --field packages/*.deb Depends) == *libglib2.0* ]]

# The man page and the completion know every command.
page=$(man --warnings installed/share/man/man1/ntsim.1 2>&1)
[[ $page != *warning* ]]
# shellcheck source=ci/package/completion.bash
source installed/share/bash-completion/completions/ntsim
COMP_WORDS=(ntsim '') COMP_CWORD=1
_ntsim installed/bin/ntsim
((${#COMPREPLY[@]} > 10))
for command in "${COMPREPLY[@]}"; do
    grep -qx ".B $command" installed/share/man/man1/ntsim.1
    [[ $(installed/bin/ntsim "$command" --help) == *"ntsim $command"* ]]
done
COMP_WORDS=(ntsim show --fo) COMP_CWORD=2
_ntsim installed/bin/ntsim
[[ ${COMPREPLY[*]} == --format ]]

embed found -DCMAKE_PREFIX_PATH="$scratch/installed"
# A repository with the cores as they are now, committed or not, and with nothing else.
mkdir repository
cp -r "$source/cores" repository
git -C repository init --quiet --initial-branch=main
git -C repository add .
git -C repository -c user.name=test -c user.email= commit --quiet --message=cores
embed fetched -DNTSIM_REPOSITORY="file://$scratch/repository"
echo "packages: all work"
