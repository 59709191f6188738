/*
 * elf.h - function names, function bounds and call frame information from an ELF file.
 *
 * Files are read, never mapped: a target that truncates one must not crash us. Addresses are the
 * file's own virtual addresses.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "symbols/dwarf_lines.h"

struct elf_file;

/* Opens the ELF file at `fd`, which it borrows. Returns NULL if it is not an ELF file. */
struct elf_file *elf_file_open(int fd);
/* Opens our own vDSO, which is the same in every 64-bit process. */
struct elf_file *elf_file_open_vdso(void);
void elf_file_free(struct elf_file *file);

/* Returns the build id in hex, or "". */
const char *elf_file_build_id(const struct elf_file *file);
/* Returns the name in the file's debug link and sets `*crc`, or returns NULL if it has none. */
const char *elf_file_debug_link(struct elf_file *file, uint32_t *crc);
/* Converts a file offset to an address. Returns false if no executable segment contains it. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *ret);
/* These two read at a file offset, and at an address in an executable segment. */
bool elf_file_read_at(const struct elf_file *file, uint64_t offset, void *out, size_t len);
bool elf_file_read(const struct elf_file *file, uint64_t address, void *out, size_t len);
/* Returns the call frame information for `address`, or NULL. The caller frees it. */
Dwarf_Frame *elf_file_frame(struct elf_file *file, uint64_t address);

/* Returns the file's line tables, or NULL if it has none. */
struct dwarf_lines *elf_file_lines(struct elf_file *file);
/* Returns libelf's handle of the file. */
Elf *elf_file_handle(const struct elf_file *file);
/* Points `starts` at the sorted start of each function in the unwind tables, and counts them. */
size_t elf_file_functions(struct elf_file *file, const uint64_t **starts);
/* Returns true if the file has a full symbol table, not only the exported names. */
bool elf_file_has_symbols(const struct elf_file *file);
/*
 * Returns the start of the function that contains `address`, according to the unwind tables. If
 * they do not cover it, this returns `address` itself.
 */
uint64_t elf_file_function_start(struct elf_file *file, uint64_t address);
/* Returns true if `address` is in the entry point's code, and no unwind table covers it. */
bool elf_file_is_bare_entry(struct elf_file *file, uint64_t address);
bool elf_file_is_plt(const struct elf_file *file, uint64_t address);
/*
 * Returns the demangled name of the symbol that contains `address`, or NULL. The caller frees it.
 * Pass the function's start in `*start`: a symbol without a size must begin there. On success,
 * `*start` is set to the symbol's start.
 */
char *elf_file_symbol(struct elf_file *file, uint64_t address, uint64_t *start);
