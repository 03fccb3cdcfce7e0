# shellcheck shell=bash
# For lanes that boot the guest of guest.sh on another of Debian's kernels. It gets no modules.
. tests/vm/guest.sh

# use_kernel VERSION SOURCES: the newest cloud kernel of that version in those lines of a
# sources.list. The host's own lists of packages stay as they are.
use_kernel() {
    local folder=$work/linux-$1.new package
    local apt=(-qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User=root
        -o Acquire::Check-Date=false -o Acquire::Languages=none)

    GUEST_KERNEL=$work/vmlinuz-$1
    [[ ! -f $GUEST_KERNEL ]] || return 0
    step "Fetching Debian's Linux $1"
    rm -rf "$folder"
    mkdir -p "$folder/lists/partial"
    echo "$2" >"$folder/sources.list"
    apt-get "${apt[@]}" update
    package=$(apt-cache "${apt[@]}" pkgnames "linux-image-$1." | grep 'cloud-amd64$' | sort -V |
        tail -n 1) || die "the host's mirror has no Linux $1"
    (cd "$folder" && apt-get "${apt[@]}" download "$package")
    dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$folder/image"
    mv "$folder/image" "$GUEST_KERNEL"
    rm -rf "$folder"
}
