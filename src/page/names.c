#include "page/names.h"

#include "analysis/attribution.h"
#include "analysis/display_name.h"

/* The page holds this many lines of source before and after each line that a stack has. */
#define CONTEXT 5
#define LONGEST_LINE 300
#define MAX_SOURCE_FILES 500
#define MAX_SOURCE_ON_PAGE (3 * MIB)

struct file {
	uint32_t number;
	const struct document *document;
	VEC(uint64_t) lines;
};

uint32_t page_place(struct page_names *n, const struct location *location)
{
	if (!location)
		return 0;
	location = location->document ? location : &location->function->anywhere;
	uint32_t *known = location->document ? vec_slot(&n->by_location, location->index) :
					       vec_slot(&n->by_function, location->function->index);
	if (*known)
		return *known;
	n->key.len = 0;
	buf_u32(&n->key, location->function->index);
	buf_u32(&n->key, location->line);
	buf_text(&n->key, location->document ? location->document->path : "");
	uint32_t *number = map_intern(&n->places, n->key.at, n->key.len, sizeof(*number), NULL);
	if (!*number) {
		vec_push(&n->place_list, location);
		*number = n->place_list.len;
	}
	return *known = *number;
}

uint32_t page_place_in(struct page_names *n, const struct function *function,
		       const struct location *location)
{
	return function ? page_place(n, location && location->function == function ?
						location :
						&function->anywhere) :
			  0;
}

uint32_t page_text(struct page_names *n, const char *text)
{
	uint32_t *number = text && *text ? map_intern_text(&n->texts, text, sizeof(*number)) :
					   &(uint32_t){ 0 };

	return *number = *number ?: text && *text ? map_count(&n->texts) : 0;
}

static const char *kind_of(const struct function *function)
{
	if (function->work == WORK_GC || function->work == WORK_JIT)
		return function->work == WORK_GC ? "gc" : "jit";
	switch (function->kind) {
	case MODULE_MANAGED:
		return function_is_user_code(function) ? "user" : "library";
	case MODULE_RUNTIME:
		return "runtime";
	case MODULE_KERNEL:
		return "kernel";
	case MODULE_MARKER:
		return function->name && *function->name != '[' ? "type" : "label";
	default:
		return "native";
	}
}

/* Functions are told apart by their labels, because a rebuilt library has new ones under the same
 * names. */
static void write_functions(struct page_names *n, struct columns *out)
{
	auto_vec VEC(uint32_t) numbers = { 0 };
	auto_map struct map labels = { 0 };

	json_begin_array(out->json, "functions");
	vec_each(place, &n->place_list) {
		const struct function *function = (*place)->function;
		uint32_t *number = vec_slot(&numbers, function->index);
		auto_free char *label = *number ? NULL : display_label(function);
		uint32_t *known = label ? map_intern_text(&labels, label, sizeof(*known)) : number;
		if (!*known) {
			auto_free char *brief = function->kind == MODULE_MARKER ?
							function->name && *function->name != '[' ?
							display_short_type(label) :
							NULL :
							display_short_name(function);
			*known = map_count(&labels);
			json_text(out->json, NULL, label);
			json_text(out->json, NULL, brief ?: "");
			json_text(out->json, NULL, kind_of(function));
		}
		vec_push(&out->values, *number = *known);
	}
	json_end_array(out->json);
}

/* Writes pairs of a line's number and its text. Returns their bytes. */
static size_t write_lines(struct json *json, struct file *file, const char *source)
{
	size_t bytes = 0, next = 0;

	vec_sort(&file->lines, compare_leading_u64);
	json_begin_array(json, "lines");
	for (uint64_t number = 1; source && *source && next < file->lines.len; number++) {
		auto_free char *line = text_next_line(&source);
		while (next < file->lines.len && file->lines.at[next] + CONTEXT < number)
			next++;
		if (next == file->lines.len || file->lines.at[next] > number + CONTEXT)
			continue;
		line[strnlen(line, LONGEST_LINE)] = '\0';
		json_uint(json, NULL, number);
		json_text(json, NULL, line);
		bytes += strlen(line) + 10;
	}
	json_end_array(json);
	return bytes;
}

static void write_files(struct json *json, const struct map *files,
			const struct report_options *options)
{
	size_t bytes = 0;

	json_begin_array(json, "files");
	map_each(struct file, file, files) {
		struct source source = { 0 };
		bool has_room = file->number <= MAX_SOURCE_FILES && bytes < MAX_SOURCE_ON_PAGE;
		if (has_room && options->read_source)
			options->read_source(options->source_context, file->document, &source);
		json_begin_object(json, NULL);
		json_text(json, "path", file->document->path);
		json_text(
			json, "remark",
			!options->read_source ?
				"The page was made without source." :
			has_room ?
				source.remark :
				"The page has no room for this file. The view annotate shows it.");
		bytes += write_lines(json, file, source.text);
		json_end_object(json);
		free(source.text);
		free(source.remark);
		vec_free(&file->lines);
	}
	json_end_array(json);
}

static uint32_t file_of(struct map *files, const struct location *place)
{
	if (!place->document)
		return 0;
	struct file *file = map_intern_text(files, place->document->path, sizeof(*file));
	file->number = file->number ?: map_count(files);
	file->document = place->document;
	vec_push(&file->lines, place->line);
	return file->number;
}

void page_names_write(struct page_names *n, struct columns *out,
		      const struct report_options *options)
{
	auto_map struct map files = { 0 };

	write_functions(n, out);
	json_begin_object(out->json, "places");
	columns_end(out, "fn", true);
	columns_put(out, "file", false, place, &n->place_list, file_of(&files, *place));
	columns_put(out, "line", false, place, &n->place_list, (*place)->line);
	json_end_object(out->json);
	write_files(out->json, &files, options);
	json_begin_array(out->json, "texts");
	map_each(uint32_t, number, &n->texts)
		json_text(out->json, NULL, map_key(number));
	json_end_array(out->json);
}

void page_names_deinit(struct page_names *n)
{
	map_clear(&n->places);
	map_clear(&n->texts);
	vec_free(&n->place_list);
	vec_free(&n->by_location);
	vec_free(&n->by_function);
	vec_free(&n->key);
}
