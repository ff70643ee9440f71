#!/bin/sh
# Installs what pip cannot: a compiler, Python's headers and venv, USB, OpenGL without a display, and strace.
# Where it may not, it names them in one line and fails.
set -eu
python=${PYTHON:-python3}
missing=""
has_library() { PATH="$PATH:/sbin" ldconfig -p | grep -q "$1"; }

command -v c++ >/dev/null || missing="$missing g++"
command -v strace >/dev/null || missing="$missing strace"
"$python" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
[ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || missing="$missing python3-dev"
has_library libusb-1.0.so.0 || missing="$missing libusb-1.0-0"
has_library libEGL.so.1 || missing="$missing libegl1"
has_library libOpenGL.so.0 || missing="$missing libopengl0"
has_library 'libEGL_mesa\|libEGL_nvidia' || missing="$missing libegl-mesa0 libgl1-mesa-dri"
[ -n "$missing" ] || exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo -n"
if ! $as_root sh -c "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq$missing"; then
    echo "Install these, or your system's equivalents, then run make again: sudo apt-get install$missing" >&2
    exit 1
fi
