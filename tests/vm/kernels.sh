# shellcheck shell=bash
# For lanes that boot the guest of guest.sh on another of Debian's kernels.
. tests/vm/guest.sh

# What pytest gets in the two boots. A lane may add to them.
counting_tests=(tests/integration/test_counting.py)
incident_tests=()

# fetch_kernel FOLDER VERSION SOURCES: the image and the loop module of the newest cloud kernel of
# that version, from those lines of a sources.list. The host's own lists of packages stay as they are.
fetch_kernel() {
    local folder=$1.new package
    local apt=(-qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User=root
        -o Acquire::Check-Date=false -o Acquire::Languages=none)

    step "Fetching Debian's Linux $2"
    rm -rf "$folder"
    mkdir -p "$folder/lists/partial" "$folder/kept"
    echo "$3" >"$folder/sources.list"
    apt-get "${apt[@]}" update
    package=$(apt-cache "${apt[@]}" pkgnames "linux-image-$2." | grep 'cloud-amd64$' | sort -V |
        tail -n 1) || die "the host's mirror has no Linux $2"
    (cd "$folder" && apt-get "${apt[@]}" download "$package")
    dpkg-deb --fsys-tarfile "$folder"/*.deb |
        tar -xC "$folder/kept" --transform 's,.*/,,' --wildcards '*/vmlinuz-*' '*/loop.ko*'
    mv "$folder/kept" "$1"
    rm -rf "$folder"
}

# use_kernel VERSION SOURCES
use_kernel() {
    [[ -d $work/linux-$1 ]] || fetch_kernel "$work/linux-$1" "$@"
    guest_kernel=$(echo "$work/linux-$1"/vmlinuz-*)
    guest_files=("$work/linux-$1"/loop.ko*)
}

# boot_for_incidents [PYTEST_ARGUMENT]...: the incident suite, a case at a time. Its services need a
# CPU of some speed, so this guest's clock goes by the instructions that it runs, a nanosecond each.
# By that clock two CPUs would take long turns, so it has one.
boot_for_incidents() {
    guest_machine=(-smp 1 -icount "shift=0,sleep=off")
    guest_log=incidents-$guest_log
    boot "$work/root" "" bash -ec 'insmod loop.ko*; PERFWATCH_INCIDENTS_APART=1 "$@"' - \
        tests/vm/x86/run-tests tests/integration/test_incidents.py::test_case "$@"
}

# run_lane [ARGUMENT]...: see the lanes.
run_lane() {
    if (($# == 0)); then
        boot "$work/root" "" tests/vm/x86/run-tests "${counting_tests[@]}"
        boot_for_incidents "${incident_tests[@]}"
    elif [[ $1 == incidents ]]; then
        boot_for_incidents "${@:2}"
    else
        boot "$work/root" "" tests/vm/x86/run-tests "$@"
    fi
}
