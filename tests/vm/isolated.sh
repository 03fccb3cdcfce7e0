#!/bin/bash
# The guest of the systemd lane with 32 CPUs, of which some are in isolcpus= and some in nohz_full=.
#
#     sudo tools/vmtest isolated [PYTEST_ARGUMENT]...
#
# Arguments take the place of the lane's own choice of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/vm/guest.sh

(($# > 0)) || set -- tests/vm/x86/test_isolated.py

prepare_guest
guest_machine=(-smp 32)
boot "$work/root" "isolcpus=28-31 nohz_full=26-27,30-31" tests/vm/x86/run-tests "$@"
