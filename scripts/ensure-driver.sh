#!/bin/sh
# Installs PoCL if no OpenCL device can run a kernel. Usage: ensure-driver.sh PYTHON
set -eu
python=$1

a_device_works() { "$python" -m clgemm_tuner devices >/dev/null 2>&1; }
has() { command -v "$1" >/dev/null; }

a_device_works && exit
echo "No OpenCL device works. Trying PoCL's wheel from PyPI."
"$python" -m pip install --quiet --only-binary pocl-binary-distribution --editable '.[cpu]' \
    && a_device_works && exit
# The wheel is for x86-64 Linux, and its compiler does not know the newest processors.
"$python" -m pip uninstall --quiet --yes pocl-binary-distribution

if has apt-get; then
    install="apt-get update -qq && apt-get install -y -qq pocl-opencl-icd"
elif has dnf; then
    install="dnf install -y pocl"
elif has zypper; then
    install="zypper --non-interactive install pocl"
elif has pacman; then
    install="pacman -S --noconfirm pocl"
else
    echo "The wheel does not work here. Install PoCL or your GPU's driver, and try again." >&2
    exit 1
fi
if [ "$(id -u)" != 0 ]; then
    echo "The wheel does not work here. Install the distribution's PoCL, and try again:" >&2
    echo "    sudo sh -c '$install'" >&2
    exit 1
fi
echo "The wheel does not work here. Installing the distribution's PoCL instead."
DEBIAN_FRONTEND=noninteractive sh -c "$install" >/dev/null
"$python" -m clgemm_tuner devices
