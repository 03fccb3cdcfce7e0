# shellcheck shell=bash
# A Debian 12 arm64 tree, which is both the cross compiler's sysroot and the guest's file system.
# Its packages are only unpacked, so no arm64 code runs on the host.

guest_packages() {
    printf '%s\n' busybox-static coreutils curl dash libc-bin linux-image-cloud-arm64 linux-perf \
        mount python3-pytest util-linux
    tools/install-packages --list build | grep -e '-dev$'
}

# The first of the host's apt sources that is Debian's, so that the guest uses the same mirror.
debian_sources() {
    local file

    for file in /etc/apt/sources.list.d/debian.sources /etc/apt/sources.list; do
        if grep -qsE '^(deb |Suites:).*\bbookworm\b' "$file"; then
            echo "$file"
            return
        fi
    done
    die "this lane needs a host with Debian 12 in its apt sources"
}

# pack FOLDER [FIND_EXPRESSION]...: prints an initramfs. The kernel unpacks several in a row.
pack() {
    (cd "$1" && find . "${@:2}" -print0 | cpio --quiet --null --create --format newc --owner 0:0)
}

# An absolute link would lead the linker to the host's libraries.
make_links_relative() {
    local root=$1 link

    find "$root/usr/lib" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
        ln -sfn --relative "$root$(readlink "$link")" "$link"
    done
}

# provide_tree FOLDER: makes root, root.cpio and kernel there, unless they are up to date.
provide_tree() {
    local folder=$1 root=$1/root recipe sources

    recipe=$(guest_packages | sort | cat - "${BASH_SOURCE[0]}" | sha256sum)
    if [[ -f $folder/recipe && $(<"$folder/recipe") == "$recipe" ]]; then
        return
    fi

    step "Unpacking Debian for arm64"
    rm -rf "$folder/recipe" "$folder/build" "$root"
    sources=$(debian_sources)
    mmdebstrap --variant=extract --arch=arm64 --include="$(guest_packages | paste -sd ,)" \
        bookworm "$root" "$sources"
    make_links_relative "$root"
    # Bytecode is the same on every architecture, and slow to make under emulation.
    /usr/bin/python3 -m compileall -qq -s "$root" -p / --invalidation-mode unchecked-hash \
        "$root"/usr/lib/python3*
    cp "$root"/boot/vmlinuz-* "$folder/kernel"
    pack "$root" \( -path ./boot -o -path ./lib/modules -o -path ./usr/include \
        -o -path ./usr/share/doc -o -path ./usr/share/locale -o -path ./usr/share/man \
        -o -name '*.a' \) -prune -o >"$folder/root.cpio"
    echo "$recipe" >"$folder/recipe"
}
