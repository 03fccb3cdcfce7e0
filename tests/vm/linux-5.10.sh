#!/bin/bash
# The guest of the systemd lane on Debian 11's Linux 5.10, the oldest that the bpf engine takes: the
# counting tests, captures, and the incidents that this kernel can show on an emulated CPU.
#
#     sudo tools/vmtest linux-5.10 [PYTEST_ARGUMENT]...
#
# Arguments take the place of the lane's own choice of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/kernels.sh

(($# > 0)) || set -- \
    tests/vm/x86/test_unit.py::test_{top_on_a_real_service,every_other_verb} \
    tests/vm/x86/test_incidents_in_units.py::test_{thrashing,an_oom_kill} \
    tests/integration/test_counting.py \
    tests/integration/test_stat.py::test_children_are_followed_unless_told_not_to \
    tests/integration/test_incidents.py -k 'not test_incidents.py or cpu1 or cpu2 or cpu3'

prepare_guest
use_kernel 5.10 "$(debian_sources | sed -n 's/ bookworm / bullseye /p')"
boot "$work/root" "" tests/vm/x86/run-tests "$@"
