#!/bin/bash
# The guest of the systemd lane on Debian's Linux 6.12, the first with delayed dequeue. It boots for
# the counting tests and every BPF program, and again for the incident suite.
#
#     sudo tools/vmtest linux-6.12 [incidents] [PYTEST_ARGUMENT]...
#
# With arguments it boots once: for those tests, or for the incident suite with those flags.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/kernels.sh

counting_tests+=(tests/vm/x86/test_bpf_programs.py)

prepare_guest
use_kernel 6.12 "$(debian_sources)"
run_lane "$@"
