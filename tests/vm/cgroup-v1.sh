#!/bin/bash
# The guest of the systemd lane, booted with cgroup v1 alone and no pressure files.
#
#     sudo tools/vmtest cgroup-v1 [PYTEST_ARGUMENT]...
#
# Arguments take the place of the lane's own choice of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/guest.sh

(($# > 0)) || set -- \
    tests/vm/x86/test_{cgroup_v1,unit}.py \
    tests/integration/test_{counting,naming,why}.py

prepare_guest
boot "$work/root" \
    "psi=0 systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1" \
    tests/vm/x86/run-tests "$@"
