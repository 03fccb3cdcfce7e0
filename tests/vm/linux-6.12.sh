#!/bin/bash
# The guest of the systemd lane on Debian's Linux 6.12, the first with delayed dequeue: the counting
# tests, every BPF program, and the incidents that an emulated CPU can stage.
#
#     sudo tools/vmtest linux-6.12 [PYTEST_ARGUMENT]...
#
# Arguments take the place of the lane's own choice of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/kernels.sh

(($# > 0)) || set -- \
    tests/vm/x86/test_{bpf_programs,incidents_in_units}.py \
    tests/integration/test_counting.py \
    tests/integration/test_incidents.py -k 'not test_incidents.py or cpu1 or cpu2 or cpu3'

prepare_guest
use_kernel 6.12 "$(debian_sources)"
boot "$work/root" "" tests/vm/x86/run-tests "$@"
