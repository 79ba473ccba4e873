#!/usr/bin/env bash
# fresh-clone.sh SOURCE: builds the committed ntsim from its git URL, installs it, removes the clone, and uses it.
set -euo pipefail
source=$1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "file://$source" clone
clone/ci/build.sh >/dev/null
cmake --install clone/build --prefix "$scratch/installed" >/dev/null
cp clone/build/fixtures/demo.{sys,pdb} .
rm -rf clone

installed/bin/ntsim run demo.sys --probe 'fbt:demo:*' -o run.trace
installed/bin/ntsim run demo.sys --machine qemu
[[ $(installed/bin/ntsim show run.trace) == *'demo!Fib('* ]]
echo "fresh clone: it works"
