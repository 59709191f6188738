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

struct elf_file;

/* Borrows `fd`. NULL if it is no ELF file. */
struct elf_file *elf_file_open(int fd);
/* Our own vDSO, which is every 64-bit process's. */
struct elf_file *elf_file_open_vdso(void);
void elf_file_free(struct elf_file *file);

/* In hex, or "". */
const char *elf_file_build_id(const struct elf_file *file);
/* The name of its debug file and that file's CRC, or NULL. */
const char *elf_file_debug_link(struct elf_file *file, uint32_t *crc);
/* False if no executable segment holds `offset`. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *ret);
bool elf_file_read(const struct elf_file *file, uint64_t address, void *out, size_t len);
/* The rules in force at `address`, which the caller frees; or NULL. */
Dwarf_Frame *elf_file_frame(struct elf_file *file, uint64_t address);

/* Whether it has a full symbol table, not only the exported names. */
bool elf_file_has_symbols(const struct elf_file *file);
/* The start of the function around `address` by the unwind tables, else `address` itself. */
uint64_t elf_file_function_start(struct elf_file *file, uint64_t address);
/* Whether `address` is in the few instructions at the entry point, and they have no rules. */
bool elf_file_is_bare_entry(struct elf_file *file, uint64_t address);
bool elf_file_is_plt(const struct elf_file *file, uint64_t address);
/*
 * The demangled name of the symbol around `address`, or NULL; the caller frees it. `*start` comes
 * in as the function's start, which a symbol without a size must match, and goes out as the
 * symbol's.
 */
char *elf_file_symbol(struct elf_file *file, uint64_t address, uint64_t *start);
