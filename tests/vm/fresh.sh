#!/bin/bash
# Does as a new user would on a fresh Debian 12: clones HEAD from a local URL, and runs tools/try,
# tools/test and the commands of docs/install.md as they are written, in a chroot. Then it boots
# that tree, where the service from `meson install` must have started, and runs the README's
# examples.
#
#     sudo tools/vmtest fresh [PYTEST_ARGUMENT]...
#
# The arguments go to tools/test; by default they choose a short run.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/guest.sh

root=$work/fresh
(($# > 0)) || set -- tests/integration/test_service.py

as_user() {
    step "\$ $1"
    in_tree "$root" runuser --login user --command "set -e; [ ! -d perfwatch ] || cd perfwatch; $1"
}

# The first block of commands under a heading of docs/install.md.
documented() {
    awk -v heading="## $1" '$0 == heading { found = 1 } found && /^```/ && ++fences == 2 { exit }
        fences == 1 && !/^```/' "$root/home/user/perfwatch/docs/install.md" | grep .
}

tools/install-packages vm-x86
bootstrap "$root" git sudo
in_tree "$root" useradd --create-home --shell /bin/bash user
# Nobody is there to type a password, or to say yes.
echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
echo 'APT::Get::Assume-Yes "true";' >"$root/etc/apt/apt.conf.d/yes"
cp /etc/hosts "$root/etc"
# systemctl cannot always tell a chroot. This makes it put off `start`, which the boot then does.
echo 'export SYSTEMD_OFFLINE=1' >>"$root/home/user/.profile"
echo 'Defaults env_keep += SYSTEMD_OFFLINE' >>"$root/etc/sudoers.d/user"
git -c safe.directory='*' clone --quiet --bare "file://$PWD" "$root/srv/perfwatch.git"
in_tree "$root" chown -R user /srv/perfwatch.git

as_user "git clone file:///srv/perfwatch.git"
as_user "sudo tools/try"
as_user "sudo tools/test ${*@Q}"

commands=$(documented "The Debian package")
as_user "$commands"
as_user "perfwatchctl --version; sudo apt purge perfwatch; sudo userdel perfwatch"

commands=$(documented "From source")
as_user "$commands"
mv "$root/home/user/perfwatch/build-plain/tests/workloads" "$root/opt"
rm -rf --one-file-system "$root/home/user"
# Half of the tree, which the boot does not use and which is slow to copy into a disk.
rm -rf "$root"/var/cache/apt/* "$root"/usr/{lib,share}/{chromium,go-*,javascript,llvm-*}

make_disk "$root"
boot "$root" "" bash -ec "systemctl start multi-user.target; systemctl is-active perfwatchd
    PERFWATCH_WORKLOADS=/opt/workloads tests/vm/x86/run-tests \
        tests/vm/x86/test_{readme,unit}.py -k 'real_service or reload or group'"
