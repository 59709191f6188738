#include "symbols/dwarf_lines.h"

#include <dwarf.h>

#include "base/alloc.h"

#define MAX_RANGES 4000000

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

struct dwarf_lines {
	Dwarf *dwarf;
	/* clang and the Native AOT compiler write no .debug_aranges, which libdw would search. */
	VEC(struct unit_range) ranges;
};

static void add_ranges(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; lines->ranges.len < MAX_RANGES &&
			       (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
		if (start) /* The linker gives this address to code that it has dropped. */
			vec_push(&lines->ranges,
				 (struct unit_range){ start, end, dwarf_dieoffset(unit) });
	}
}

struct dwarf_lines *dwarf_lines_open(Elf *elf)
{
	struct dwarf_lines *lines = xcalloc(1, sizeof(*lines));
	Dwarf_Die unit;

	lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	/* Otherwise libdw would open whatever path the file names for its shared strings. */
	if (lines->dwarf)
		dwarf_setalt(lines->dwarf, lines->dwarf);
	for (Dwarf_CU *at = NULL;
	     lines->dwarf && dwarf_get_units(lines->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
		add_ranges(lines, &unit);
	vec_sort(&lines->ranges, compare_leading_u64);
	if (lines->ranges.len)
		return lines;
	dwarf_lines_free(lines);
	return NULL;
}

char *dwarf_lines_find(struct dwarf_lines *lines, uint64_t address, uint32_t *line)
{
	size_t count = vec_count_at_most(&lines->ranges, address);
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	int number = 0;

	if (!count || address >= lines->ranges.at[count - 1].end ||
	    !dwarf_offdie(lines->dwarf, lines->ranges.at[count - 1].unit, &unit))
		return NULL;
	Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
	const char *path = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
	if (!path || dwarf_lineno(row, &number) != 0 || number <= 0)
		return NULL;
	*line = number;
	const char *directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
	return *path == '/' || !directory || *directory != '/' ?
		       xstrdup(path) :
		       xasprintf("%s/%s", directory, path);
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->dwarf);
	vec_free(&lines->ranges);
	free(lines);
}
