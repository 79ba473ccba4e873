#!/usr/bin/env bash
# Installs what is missing to build and run ntsim. With --dev, also what the tests and the lint use.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

packages=(
    cmake ninja-build pkg-config libc6-dev clang-19 lld-19 mingw-w64-common
    mingw-w64-x86-64-dev mingw-w64-i686-dev
    libglib2.0-dev libjansson-dev libpopt-dev libyaml-dev libzstd-dev libzydis-dev libcmocka-dev
    qemu-system-x86 qemu-utils xorriso osslsigncode openssl
)
if [[ ${1:-} == --dev ]]; then
    packages+=(
        libclang-rt-19-dev llvm-19 clang-format-19 clang-tidy-19 shellcheck gdb git jq libxml2-utils
        gcc-mingw-w64-x86-64-win32 gcc-mingw-w64-i686-win32 wine wine64 libipt-dev
        ntfs-3g ntfs-3g-dev dosfstools mtools zstd isolinux syslinux-common chromium uftrace time procps man-db file dpkg-dev
    )
    command -v npm >/dev/null || packages+=(nodejs npm)
fi

fail() {
    printf 'setup: %s\n' "$@" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

install_packages() {
    local as_root=()
    if ((EUID != 0)); then
        have sudo || fail "as root, run: apt-get install $*"
        as_root=(sudo)
    fi
    echo "setup: installing $*"
    "${as_root[@]}" apt-get update -qq || echo "setup: going on with the package lists at hand" >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null ||
        fail "apt-get could not install: $*"
}

ensure_packages() {
    local missing=() package
    if ! have dpkg-query; then
        echo "setup: this is not Debian. Make sure that you have your system's: ${packages[*]}" >&2
        return
    fi
    for package in "${packages[@]}"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} > 0)); then
        install_packages "${missing[@]}"
    fi
}

have_unicorn() {
    PKG_CONFIG_PATH="$PWD/.deps/unicorn/lib/pkgconfig:${PKG_CONFIG_PATH:-}" \
        pkg-config --atleast-version=2.1 unicorn
}

apt_has_unicorn() {
    local version
    have apt-cache || return
    version=$(LC_ALL=C apt-cache policy libunicorn-dev | awk '/Candidate: [0-9]/ { print $2 }')
    [[ -n $version ]] && dpkg --compare-versions "$version" ge 2.1
}

# Unicorn 2.0 takes virtual addresses for physical ones, so it cannot run a kernel.
ensure_unicorn() {
    local tool
    if have_unicorn; then
        return
    fi
    if apt_has_unicorn; then
        install_packages libunicorn-dev
        return
    fi
    for tool in micromamba mamba conda; do
        if have "$tool"; then
            echo "setup: installing Unicorn from conda-forge into .deps/unicorn"
            "$tool" create --yes --quiet --prefix "$PWD/.deps/unicorn" --override-channels \
                --channel conda-forge --no-deps 'unicorn>=2.1' >/dev/null &&
                have_unicorn && return
            echo "setup: that failed; to see why, run: $tool search --channel conda-forge unicorn" >&2
        fi
    done
    fail "ntsim needs Unicorn 2.1 or later, and this system has none. Do one of these, and run this again:" \
        "  - install micromamba, mamba or conda, through which this script gets conda-forge's build;" \
        "  - build Unicorn yourself, and put the folder with its unicorn.pc in PKG_CONFIG_PATH."
}

has_files() {
    (cd "$1" && sha256sum --check --status <<<"$2") 2>/dev/null
}

# unpack_windows_package FOLDER PACKAGE SUMS takes the files in SUMS from one of conda-forge's. The
# package is only unpacked: installing it would rewrite the paths inside a PDB, and so damage it.
unpack_windows_package() {
    local folder=$PWD/$1 package=$2 sums=$3 tool name
    if has_files "$folder" "$sums"; then
        return
    fi
    for tool in micromamba mamba conda; do
        if have "$tool"; then
            echo "setup: unpacking $package for Windows from conda-forge into $1"
            mkdir -p "$folder/work"
            CONDA_SUBDIR=win-64 CONDA_OVERRIDE_WIN=10 CONDA_PKGS_DIRS=$folder/work/packages \
                "$tool" create --yes --quiet --download-only --prefix "$folder/work/unused" \
                --override-channels --channel conda-forge --no-deps "$package" >/dev/null &&
                while read -r _ name; do
                    find "$folder/work" -name "$name" -exec cp {} "$folder" \;
                done <<<"$sums"
            rm -rf "$folder/work"
            has_files "$folder" "$sums" && return
        fi
    done
    fail "the tests need conda-forge's $package for Windows, which could not be fetched." \
        "Install micromamba, mamba or conda, and run this again."
}

ensure_packages
ensure_unicorn
if [[ ${1:-} == --dev ]]; then
    # A DLL and its PDB from Microsoft's compiler, which tests read and never run.
    unpack_windows_package .deps/msvc python=3.12.14=hb12b558_0_cpython \
        "4d7abdefa2fd3a8e72ebadedf5e53287d29bcc1997e9e22ff23b3434495e209c  python312.dll
65dcead3475341b457c39f498f7742f2b95bdeb278b3704bc6db08f01efdbd65  python312.pdb"
    # What drives and checks the trace viewer.
    npm --prefix sim/views/tests/browser ls >/dev/null 2>&1 ||
        npm --prefix sim/views/tests/browser ci --ignore-scripts --no-audit --no-fund --silent
    # What ntsimctl's service compresses with.
    unpack_windows_package .deps/zstd zstd=1.5.7=h534d264_7 \
        "fcc1dc71b7df5489e37a78abab9c31d763570d55e93c67f388058c41c0d7b8df  libzstd.dll"
fi
