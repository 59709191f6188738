/*
 * runtime_code.h - work out what the functions of the runtime's stripped libraries do.
 *
 * The evidence is in the file itself: the tables through which managed code calls the runtime, the
 * GC's interface, and the places that write events. docs/lines.md has the rules.
 */
#pragma once

#include "symbols/elf.h"
#include "trace/frame.h"

struct runtime_code;

/* Returns NULL unless the file is a part of the runtime, or a program that holds it. */
struct runtime_code *runtime_code_open(struct elf_file *elf, const char *path);
/* Sets the function's `work`, and its `alias` if it has no name. The first call reads the code. */
void runtime_code_describe(struct runtime_code *code, struct frames *frames,
			   const struct function *function);
void runtime_code_free(struct runtime_code *code);
