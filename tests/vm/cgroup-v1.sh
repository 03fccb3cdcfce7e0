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
    tests/vm/x86/test_unit.py::test_{top_on_a_real_service,every_other_verb} \
    tests/vm/x86/test_unit.py::test_a_cpu_quota_shows_as_throttled \
    tests/vm/x86/test_sandbox.py::test_kernel_functions_have_names \
    'tests/vm/x86/test_sandbox.py::test_another_users_private_and_deleted_binary[/home]' \
    tests/vm/x86/test_cgroup_v1.py \
    'tests/integration/test_container_runtime.py::test_podman[systemd]'

prepare_guest
boot "$work/root" \
    "psi=0 systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1" \
    tests/vm/x86/run-tests "$@"
