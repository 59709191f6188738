#include "symbols/kallsyms.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

/* Symbols have no sizes, so an address further than this from the last symbol gets no name. */
#define LARGEST_FUNCTION (256 * KIB)
#define MAX_ANSWERS 100000

/*
 * Parses "ADDRESS TYPE NAME", which for a module is followed by a tab and "[MODULE]". This has to
 * be fast, as there are over 100,000 lines.
 */
static void add_line(struct kallsyms *table, const char *line)
{
	uint64_t start = 0;

	for (; isxdigit((unsigned char)*line); line++)
		start = start << 4 | ((*line & 0xf) + (*line > '9' ? 9 : 0));
	if (!start || *line != ' ' || ((line[1] | 0x20) != 't' && (line[1] | 0x20) != 'w') ||
	    line[2] != ' ' || text_starts(line + 3, "__pfx_"))
		return;
	const char *name = line + 3, *end = name + strcspn(name, "\t\n");
	const char *module = text_starts(end, "\t[") ? end + 2 : "";
	vec_push(&table->symbols, (struct kernel_symbol){ start, table->names.len, 0 });
	buf_bytes(&table->names, name, end - name);
	buf_u8(&table->names, 0);
	buf_bytes(&table->names, module, *module ? strcspn(module, "]\n") : 0);
	buf_u8(&table->names, 0);
}

static bool is_sorted(const struct kallsyms *table)
{
	for (size_t i = 1; i < table->symbols.len; i++) {
		if (table->symbols.at[i].start < table->symbols.at[i - 1].start)
			return false;
	}
	return true;
}

static void load(struct kallsyms *table)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	auto_free char *line = NULL;
	char buffer[16 * KIB]; /* stdio would read a KiB at a time */
	size_t size = 0;

	table->loaded = true;
	if (!file)
		return;
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	while (getline(&line, &size, file) > 0)
		add_line(table, line);
	fclose(file);
	if (!is_sorted(table))
		vec_sort(&table->symbols, compare_leading_u64);
}

static const struct location *intern(struct frames *frames, const char *module, const char *name)
{
	return frames_intern(frames,
			     frames_module(frames, MODULE_KERNEL, *module ? module : "vmlinux", ""),
			     0, name);
}

static const struct location *ask(struct kallsyms *table, struct frames *frames, uint64_t address)
{
	if (map_count(&table->answers) >= MAX_ANSWERS)
		map_clear(&table->answers);

	const struct location **frame = map_intern_id(&table->answers, address, sizeof(*frame));

	if (*frame)
		return *frame;

	const char *answer = table->ask(table->context, address),
		   *rest = answer ? strstr(answer, " [") : NULL;
	auto_free char *name = answer ? xstrndup(answer, strcspn(answer, " ")) : NULL;
	auto_free char *module = rest ? xstrndup(rest + 2, strcspn(rest + 2, "]")) : xstrdup("");

	return *frame = intern(frames, module, name);
}

static const struct location *look_up(struct kallsyms *table, struct frames *frames,
				      uint64_t address)
{
	if (table->ask)
		return ask(table, frames, address);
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

const struct location *kallsyms_frame(struct kallsyms *table, struct frames *frames,
				      uint64_t address)
{
	struct recent_address *recent = &table->recent[address % ARRAY_SIZE(table->recent)];

	if (!recent->frame || recent->address != address)
		*recent = (struct recent_address){ address, look_up(table, frames, address) };
	return recent->frame;
}

void kallsyms_deinit(struct kallsyms *table)
{
	vec_free(&table->symbols);
	vec_free(&table->names);
	vec_free(&table->frames);
	map_clear(&table->answers);
}

bool kallsyms_are_visible(void)
{
	struct kallsyms table = { 0 };

	load(&table);
	bool visible = table.symbols.len;
	kallsyms_deinit(&table);
	return visible;
}
