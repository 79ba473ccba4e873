name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    container: debian:13
    steps:
      - run: apt-get update && apt-get install --yes git ca-certificates curl bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD" && PATH=$PATH:$(dirname "$MAMBA_EXE") ci/lint.sh

  test:
    runs-on: ubuntu-latest
    container: debian:13
    strategy:
      fail-fast: false
      matrix:
        script: [test.sh, test-long.sh]
    steps:
      - run: apt-get update && apt-get install --yes git ca-certificates curl bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*' && PATH=$PATH:$(dirname "$MAMBA_EXE") ci/${{ matrix.script }}

  # It needs a runner of your own with KVM, and the variable NTSIM_WINDOWS_IMAGE. See docs/vm.md.
  windows:
    if: vars.NTSIM_WINDOWS_IMAGE != '' && github.event_name == 'push'
    runs-on: [self-hosted, linux, kvm]
    env:
      NTSIM_WINDOWS_IMAGE: ${{ vars.NTSIM_WINDOWS_IMAGE }}
    steps:
      - uses: actions/checkout@v4
      - run: ci/test.sh --tests-regex '^windows$' --verbose
