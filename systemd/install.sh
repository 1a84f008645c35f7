#!/usr/bin/env bash
# Installs or upgrades Rowscout and its service on Pi OS or JetPack: sudo systemd/install.sh [--page] [DIR]
# --page turns the status page on, and prints its link.
# Given a folder, it installs under that instead, and leaves the system's packages alone.
set -euo pipefail
umask 022

checkout=$(cd "$(dirname "$0")/.." && pwd)
fail() { echo "Error: $1" >&2; exit 1; }
root= options=()
for word in "$@"; do
    case $word in
    --page) options=(--page) ;;
    -*) fail "There is no option $word. Run: sudo $0 [--page] [DIR]" ;;
    *) root=$(realpath -m "$word") ;;
    esac
done
venv=$root/opt/rowscout

[ "$(getconf LONG_BIT)" = 64 ] || fail "Rowscout needs a 64-bit system. Write the 64-bit image to the card."
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "Installing needs root. Run: sudo $0"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    fail "Rowscout needs Python 3.10 or later: Pi OS Bookworm or JetPack 6, or newer."

packages=(python3-venv gstreamer1.0-tools gstreamer1.0-plugins-base) venv_options=() extras=
if grep -qs "Raspberry Pi" /proc/device-tree/model; then
    # libcamera's Python bindings come only from apt.
    packages=(python3-venv python3-picamera2 python3-lgpio) venv_options=(--system-site-packages) extras=[pi]
fi
if [ -z "$root" ] && ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update
    apt-get install -y --no-install-recommends "${packages[@]}"
fi

# pip builds in the folder that it is given, which would leave root's files in the checkout.
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
tar -C "$checkout" -c --exclude='./.*' --exclude=./build --exclude=./surveys . | tar -C "$source" -x

python3 -m venv "${venv_options[@]}" "$venv"
if [ -n "$extras" ]; then
    # Bookworm's simplejpeg was built for numpy 1, and picamera2 would fail to load.
    "$venv/bin/pip" install --ignore-installed --no-deps "simplejpeg>=1.9"
fi
"$venv/bin/pip" install --prefer-binary "$source$extras"
mkdir -p "$root/usr/local/bin"
ln -sf "$venv/bin/rowscout" "$root/usr/local/bin/rowscout"
"$venv/bin/rowscout" service install --root "${root:-/}" "${options[@]}"
