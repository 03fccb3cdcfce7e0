#!/bin/sh
# The part of `meson install` that is more than copying. The argument is the commented settings.
set -eu

# The daemon reads this path whatever the prefix, and an administrator's edits must stay.
config=${DESTDIR:-}/etc/perfwatch/perfwatchd.conf

if [ -z "${DESTDIR:-}" ]; then
    case $MESON_INSTALL_PREFIX in
    /usr | /usr/local) ;;
    *)
        echo "systemd does not look under $MESON_INSTALL_PREFIX; the service is not set up."
        exit 0
        ;;
    esac
fi

[ -e "$config" ] || install -D -m 644 "$1" "$config"

# A package does the rest when it is installed.
[ -z "${DESTDIR:-}" ] || exit 0
if command -v systemd-sysusers >/dev/null; then
    systemd-sysusers "$MESON_INSTALL_PREFIX/lib/sysusers.d/perfwatch.conf"
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
fi
