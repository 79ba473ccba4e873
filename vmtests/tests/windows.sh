#!/usr/bin/env bash
# windows.sh NTSIM FOLDER: boots the image that NTSIM_WINDOWS_IMAGE names, and runs the scenarios there.
set -euo pipefail

if [[ -z ${NTSIM_WINDOWS_IMAGE:-} ]]; then
    echo "Skipped: NTSIM_WINDOWS_IMAGE is not set. See docs/vm.md."
    exit 77
fi
"$1" vm boot "$NTSIM_WINDOWS_IMAGE" --until 'ready for a payload' --timeout 1800
"$1" vm test "$NTSIM_WINDOWS_IMAGE" "$2" --arch "${NTSIM_WINDOWS_ARCH:-x64}" --jobs 1 --junit windows.xml
