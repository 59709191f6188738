/* demangle.h - turn the symbol names of C++ and Rust into what their authors wrote. */
#pragma once

/*
 * Returns the readable form of `name`, without parameters, or a copy of `name` if it has none or
 * that would be too long. The caller frees the result.
 */
char *demangle(const char *name);
