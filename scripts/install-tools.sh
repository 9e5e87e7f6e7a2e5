# shellcheck shell=bash
# Sourced by the other scripts, to install what they lack on Debian or Ubuntu.

# need CHECK=PACKAGE...: installs each package whose check, a program's name or a command line, fails.
need() {
    local pair check missing=() as_root=()
    for pair in "$@"; do
        check=${pair%=*}
        [[ $check == *" "* ]] || check="command -v $check"
        $check >/dev/null 2>&1 || missing+=("${pair##*=}")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "$0: install the equivalents of these Debian packages: ${missing[*]}" >&2
        exit 2
    fi
    echo "$0: installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    # Two scripts may run side by side, and apt would refuse the second.
    as_root+=(flock "${BASH_SOURCE[0]}")
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_rust() {
    if ! command -v cargo >/dev/null; then
        echo "$0: cargo is missing; install Rust 1.89 or later with rustup" >&2
        exit 2
    fi
    need cc=build-essential python3=python3 "python3 -m pip --version=python3-pip"
}
