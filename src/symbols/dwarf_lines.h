/* dwarf_lines.h - source lines of native code, from DWARF through libdw. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

struct dwarf_lines;

/* Returns NULL if the file has no lines. It borrows `elf`. */
struct dwarf_lines *dwarf_lines_open(Elf *elf);
/* Returns the path of the source at `address`, which the caller frees, and sets `*line`; or NULL.
 */
char *dwarf_lines_find(struct dwarf_lines *lines, uint64_t address, uint32_t *line);
void dwarf_lines_free(struct dwarf_lines *lines);
