#!/bin/sh
# Prints a file's bytes as the inside of a C array initialiser.
set -eu
bytes=$(od -A n -v -t u1 "$1")
printf '%s\n' "$bytes" | sed -E 's/[0-9]+/&,/g'
