#!/bin/bash
# The guest of the systemd lane on Debian 11's Linux 5.10, the oldest that the bpf engine takes. It
# boots for the counting tests and every verb, and again for the incident suite.
#
#     sudo tools/vmtest linux-5.10 [incidents] [PYTEST_ARGUMENT]...
#
# With arguments it boots once: for those tests, or for the incident suite with those flags.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/kernels.sh

counting_tests+=(
    tests/vm/x86/test_unit.py::test_{top_on_a_real_service,every_other_verb}
    tests/integration/test_stat.py::test_children_are_followed_unless_told_not_to
    'tests/integration/test_python.py::test_time_in_c_is_under_the_line_that_called_it[program]'
)

prepare_guest
use_kernel 5.10 "$(debian_sources | sed -n 's/ bookworm / bullseye /p')"
run_lane "$@"
