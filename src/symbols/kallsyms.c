#include "symbols/kallsyms.h"

#include <stdio.h>

#include "base/text.h"

/* Symbols have no sizes, so this stands in for code that none of them covers. */
#define LARGEST_FUNCTION (256 * KIB)

static void load(struct kallsyms *table)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	auto_free char *line = NULL;
	size_t size = 0;

	table->loaded = true;
	if (!file)
		return;
	while (getline(&line, &size, file) > 0) {
		char *rest;
		uint64_t start = strtoul(line, &rest, 16);
		const char *type = text_next_item(&rest, " "), *name = text_next_item(&rest, "\t");
		if (!start || !name || !strchr("tTwW", *type) || text_starts(name, "__pfx_"))
			continue;
		const char *module = text_next_item(&rest, "[]") ?: "";
		vec_push(&table->symbols, (struct kernel_symbol){ start, table->names.len, 0 });
		buf_bytes(&table->names, name, strlen(name) + 1);
		buf_bytes(&table->names, module, strlen(module) + 1);
	}
	fclose(file);
	vec_sort(&table->symbols, compare_leading_u64);
}

static const struct frame *intern(struct frames *frames, const char *module, const char *name)
{
	return frames_intern(frames,
			     frames_module(frames, MODULE_KERNEL, *module ? module : "vmlinux", ""),
			     0, name);
}

const struct frame *kallsyms_frame(struct kallsyms *table, struct frames *frames, uint64_t address)
{
	if (!table->loaded)
		load(table);
	size_t count = vec_count_at_most(&table->symbols, address);
	struct kernel_symbol *symbol = count ? &table->symbols.at[count - 1] : NULL;
	if (!symbol || address - symbol->start > LARGEST_FUNCTION)
		return intern(frames, "", NULL);
	if (!symbol->frame) {
		const char *name = (const char *)table->names.at + symbol->name;
		vec_push(&table->frames, intern(frames, name + strlen(name) + 1, name));
		symbol->frame = table->frames.len;
	}
	return table->frames.at[symbol->frame - 1];
}

void kallsyms_deinit(struct kallsyms *table)
{
	vec_free(&table->symbols);
	vec_free(&table->names);
	vec_free(&table->frames);
}

bool kallsyms_are_visible(void)
{
	struct kallsyms table = { 0 };

	load(&table);
	bool visible = table.symbols.len;
	kallsyms_deinit(&table);
	return visible;
}
