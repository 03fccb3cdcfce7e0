/* Linker names into the names that people wrote. */
#pragma once

#include "daemon/store/stack.h"

/* C++ and Rust, without parameters, hashes and symbol versions. Anything else is only copied. */
void demangle(const char *symbol, char name[STACK_NAME_MAX]);
