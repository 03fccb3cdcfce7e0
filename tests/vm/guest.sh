# shellcheck shell=bash
# What the x86-64 lanes share: a Debian 12 tree, the package, and a boot.
. tools/common.sh

work=$(realpath --canonicalize-missing "${PERFWATCH_VM_BUILD:-build-vm}")/x86-64
mkdir -p "$work"

# The lane's own limit; only a guest that hangs reaches it.
GUEST_SECONDS=3600
# Linux 6.12 numbers the disks in any order, and without an initrd only a partition has a name.
DISK_ID=70657266
KERNEL_ARGUMENTS="root=PARTUUID=$DISK_ID-01 rootwait rw console=ttyS0 quiet panic=-1"
KERNEL_ARGUMENTS+=" mitigations=off"

# What a lane may change before a boot. Without a kernel, it is that of the tree.
guest_machine=(-smp 2)
guest_kernel=
guest_files=()
guest_log=$(basename "$0" .sh).log

# The host's sources for Debian 12, so that its mirror is the guest's too.
debian_sources() {
    # shellcheck disable=SC2016 # the fields are apt's
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
        'Origin: Debian' 'Component: main' 'Identifier: Packages' | grep ' bookworm' | sort -u
}

# bootstrap ROOT PACKAGE...: a tree that boots, and then runs /mnt/run from a second disk.
bootstrap() {
    local root=$1 IFS=,
    shift
    rm -rf --one-file-system "$root" "$root.new"
    step "Making a Debian 12 tree in $root"
    debian_sources | unshare --mount mmdebstrap --quiet --variant=apt \
        --aptopt='Acquire::Check-Date "false"' \
        --include="systemd-sysv,udev,dbus,linux-image-cloud-amd64,$*" bookworm "$root.new" -
    mv "$root.new" "$root"
}

# in_tree ROOT COMMAND...: with the host's kernel and network, and mounts that end with the command.
in_tree() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount --propagation private sh -ec '
        for folder in dev proc sys; do mount --rbind "/$folder" "$0/$folder"; done
        mount --rbind "$0" "$0"
        exec chroot "$0" "$@"' "$1" env DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 "${@:2}"
}

# make_disk ROOT: writes ROOT.img. What no test needs is masked, as each program that starts costs
# the emulator about a second, and the generators start again at every daemon-reload.
make_disk() {
    local generator
    install -m 644 tests/vm/x86/lane.service "$1/etc/systemd/system"
    systemctl --quiet --root="$1" enable lane.service
    systemctl --quiet --root="$1" mask getty.target timers.target modprobe@.service \
        systemd-{random-seed,udev-trigger}.service
    mkdir -p "$1/etc/systemd/system-generators"
    for generator in "$1"/lib/systemd/system-generators/*; do
        ln -sf /dev/null "$1/etc/systemd/system-generators/${generator##*/}"
    done
    rm -f "$1.img"
    truncate --size 9G "$1.img"
    printf 'label-id: 0x%s\n1MiB,8GiB\n' "$DISK_ID" | sfdisk --quiet --label dos "$1.img"
    mke2fs -q -F -t ext4 -E offset=$((1 << 20)) -d "$1" "$1.img" 8G >/dev/null
}

# is_current FILE TEXT: whether FILE was made from what TEXT describes.
is_current() {
    [[ -e $1 && -f $1.stamp && $(<"$1.stamp") == "$2" ]]
}

# The files of the checkout, committed or not, with NULs between.
project_files() {
    git -c safe.directory="$PWD" ls-files -z --cached --others --exclude-standard "$@"
}

# Builds $work/package/perfwatch.deb, and beside it the workloads.
build_package() {
    local folder=$work/package sum
    sum=$(project_files ':!*.py' ':!*.md' ':!tests/vm' ':!tools' | xargs -0 sha256sum | sha256sum)
    ! is_current "$folder" "$sum" || return 0

    step "Building the package in $folder"
    rm -rf "$folder" "$folder.stamp"
    mkdir -p "$folder/source"
    project_files | xargs -0 cp --parents --target-directory="$folder/source"
    (
        cd "$folder/source" || exit
        DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage --no-sign >../log 2>&1 || die "$(<../log)"
        cp ../perfwatch_*.deb ../perfwatch.deb
        configure ../build
        ninja -C ../build -t targets all | grep -o '^tests/workloads/[^/:]*:' | tr -d : |
            xargs ninja --quiet -C ../build
        tests/workloads/go/build cgo ../build/tests/workloads/go-cgo
        go build -o ../build/tests/workloads/service-go tests/workloads/service/service.go
    )
    echo "$sum" >"$folder.stamp"
}

# Makes $work/root.img, which has what the package and the tests need, but not the package.
prepare_guest() {
    local root=$work/root wanted stamp
    tools/install-packages build package vm-x86
    build_package
    wanted=$(dpkg-deb --field "$work/package/perfwatch.deb" Depends)
    wanted+=", bash-completion, curl, linux-perf, procps, python3-pytest, tmux, zsh"
    wanted+=", busybox-static, crun, dbus-user-session, docker.io, podman, uidmap"
    wanted+=", e2fsprogs, nginx, postgresql"
    stamp=$wanted$(declare -f make_disk)$(<tests/vm/x86/lane.service)
    ! is_current "$root.img" "$stamp" || return 0

    [[ -d $root ]] || bootstrap "$root" ca-certificates
    step "Adding packages to $root"
    # The runtimes and servers would slow every boot; their tests start them.
    in_tree "$root" sh -ec 'printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
        apt-get -qq update
        apt-get -qq satisfy --no-install-recommends "$@" >/dev/null
        systemctl --quiet disable containerd docker docker.socket podman podman-restart \
            podman-auto-update nginx postgresql
        rm /usr/sbin/policy-rc.d
        apt-get clean; rm -rf /var/lib/apt/lists/*' sh "$wanted"
    make_disk "$root"
    echo "$stamp" >"$root.img.stamp"
}

# emulate KERNEL KERNEL_ARGUMENTS ROOT_DISK TESTS_DISK: runs a guest until it goes down.
emulate() {
    # With a thread for each CPU, QEMU 7.2 can keep the breakpoint that the kernel writes while it
    # patches itself, as it does for perf events and tracepoints, and the guest hangs on it.
    # A newer CPU makes the guest copy with `rep movsb`, which is emulated a byte at a time, and
    # the mitigations empty the emulator's caches at each system call. NVMe needs no initrd.
    timeout --foreground "$GUEST_SECONDS" qemu-system-x86_64 \
        -accel tcg,thread=single -cpu Nehalem "${guest_machine[@]}" -m 3G -nic none -no-reboot \
        -display none -monitor none -serial stdio -kernel "$1" -device nvme,serial=lane \
        -drive "file=$3,format=qcow2,cache=unsafe,if=none,id=root" -device nvme-ns,drive=root \
        -drive "file=$4,format=raw,snapshot=on,if=none,id=tests" -device nvme-ns,drive=tests \
        -append "$KERNEL_ARGUMENTS $2" </dev/null
}

# boot ROOT KERNEL_ARGUMENTS COMMAND...: runs the command in a guest, in a copy of tests/ under
# /mnt, and fails unless it passes. The guest has no network, and its disks forget every write
# at the end. A guest that says "lane: boots again" before it goes down is started once more.
boot() {
    local root=$1 arguments=$2 disk log boots=0
    shift 2
    disk=$(mktemp -d "$work/disk.XXXXXX")
    log=$work/$guest_log

    chmod 755 "$disk"
    project_files README.md tests pytest.ini docs man systemd | xargs -0 cp --parents -t "$disk"
    if [[ $root == "$work/root" ]]; then
        cp "$work/package/perfwatch.deb" "$disk"
        cp -r "$work/package/build/tests/workloads" "${guest_files[@]}" "$disk"
    fi
    printf '#!/bin/bash\ncd /mnt\n%s\necho "lane status: $?"\n' "${*@Q}" >"$disk/run"
    chmod 755 "$disk/run"
    mke2fs -q -t ext4 -L tests -d "$disk" "$disk.img" 256M >/dev/null
    rm -rf "$disk"
    qemu-img create -q -f qcow2 -F raw -b "$root.img" "$disk.qcow2"

    step "Booting; the console is also in $log"
    : >"$log"
    while ((boots++ == $(grep -c 'lane: boots again' "$log"))); do
        emulate "${guest_kernel:-$root/vmlinuz}" "$arguments" "$disk.qcow2" "$disk.img" |
            tee -a "$log" || true
    done
    rm -f "$disk.img" "$disk.qcow2"
    grep -q '^lane status: 0' "$log" || die "the lane failed; its console is in $log"
    step "The lane passed"
}
