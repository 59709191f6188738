/* The source of a method, with the amounts of a view beside its lines. */
#include "analysis/line_totals.h"
#include "report/report.h"
#include "report/symbol_notes.h"

#define DEFAULT_METHODS 3
/* Lines are shown this far around those with an amount, and up to twice as many between two. */
#define CONTEXT 4
#define TAB_WIDTH 4
#define LONGEST_LINE 400

/* The lines of one function in one file. */
struct listing {
	VEC(const struct line_row *) rows; /* by line */
	uint64_t exclusive, heaviest;
	struct source source;
};

struct annotation {
	struct line_totals totals;
	VEC(struct listing) listings;
	VEC(uint8_t) matches; /* by function index: 0 not yet known, 1 no, 2 yes */
	bool has_match;
};

struct shown_line {
	uint32_t number;
	const char *text;	    /* NULL if there is no source */
	const struct line_row *row; /* or NULL */
	bool follows_gap;
};

static bool matches(struct report *report, const struct function *function)
{
	struct annotation *annotation = report->state;
	uint8_t *match = vec_slot(&annotation->matches, function->index);

	*match = *match ?: 1 + function_matches(function, report->options->method);
	return *match == 2;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	struct annotation *annotation = report->state;

	line_totals_add(&annotation->totals, sample);
	for (uint32_t i = 0; i < sample->stack.depth && !annotation->has_match; i++)
		annotation->has_match = matches(report, stack_function(sample->stack, i));
}

static const struct location *first_place(const struct listing *listing)
{
	return listing->rows.at[0]->location;
}

static int by_place(const void *a, const void *b)
{
	const struct location *x = (*(const struct line_row *const *)a)->location,
			      *y = (*(const struct line_row *const *)b)->location;

	return COMPARE(x->function->index, y->function->index)	    ?:
		       strcmp(x->document->path, y->document->path) ?:
								      COMPARE(x->line, y->line);
}

static int by_weight(const void *a, const void *b)
{
	const struct listing *x = a, *y = b;

	return COMPARE(y->exclusive, x->exclusive)	 ?:
		       COMPARE(y->heaviest, x->heaviest) ?:
							   by_place(x->rows.at, y->rows.at);
}

static void make_listings(struct report *report)
{
	struct annotation *annotation = report->state;
	auto_vec VEC(const struct line_row *) rows = { 0 };

	map_each(const struct line_row, row, &annotation->totals.rows) {
		if (row->location->document && matches(report, row->location->function))
			vec_push(&rows, row);
	}
	vec_sort(&rows, by_place);
	vec_each(row, &rows) {
		const struct location *place = (*row)->location,
				      *before = row > rows.at ? row[-1]->location : NULL;
		if (!before || before->function != place->function ||
		    strcmp(before->document->path, place->document->path) != 0)
			vec_push(&annotation->listings, (struct listing){ 0 });
		struct listing *listing = vec_last(&annotation->listings);
		vec_push(&listing->rows, *row);
		listing->exclusive += (*row)->exclusive;
		listing->heaviest = MAX(listing->heaviest, (*row)->inclusive);
	}
	vec_sort(&annotation->listings, by_weight);
}

static size_t listing_count(const struct report *report)
{
	const struct annotation *annotation = report->state;

	return MIN(annotation->listings.len, report->options->rows ?: DEFAULT_METHODS);
}

static struct error *finish(struct report *report)
{
	struct annotation *annotation = report->state;
	const struct report_options *options = report->options;

	if (!annotation->totals.samples) {
		report->missing = explain_empty_view(report->analysis, options->view);
		return NULL;
	}
	if (!annotation->has_match)
		return no_such_method(options->method);
	make_listings(report);
	for (size_t i = 0; i < listing_count(report); i++) {
		struct listing *listing = &annotation->listings.at[i];
		options->read_source(options->source_context, first_place(listing)->document,
				     &listing->source);
	}
	if (!annotation->listings.len) {
		auto_free char *notes =
			symbol_notes_on_lines(report->analysis, annotation->totals.with_lines);
		for (char *newline; (newline = strchr(notes, '\n'));)
			*newline = newline[1] ? ' ' : '\0';
		report->missing =
			xasprintf("No method with '%s' in its name has lines. %s", options->method,
				  *notes ? notes : "Libraries and generated code have none.");
	}
	return NULL;
}

/* Returns a copy of the next line of the source, with spaces for its tabs. */
static char *next_line(const char **source)
{
	auto_free char *line = text_next_line(source);
	struct buf text = { 0 };

	for (const char *c = line; *c && text.len < LONGEST_LINE; c++) {
		do
			buf_u8(&text, *c == '\t' ? ' ' : *c);
		while (*c == '\t' && text.len % TAB_WIDTH);
	}
	return buf_string(&text);
}

static void each_line(struct report *report, const struct listing *listing,
		      void (*show)(struct report *report, const struct shown_line *line))
{
	const char *rest = listing->source.text;
	uint64_t read = 0, shown = 0; /* the numbers of the last lines that were */

	vec_each(row, &listing->rows) {
		uint64_t line = (*row)->location->line, first = line - MIN(line - 1, CONTEXT),
			 last = line + CONTEXT;
		if (row < vec_last(&listing->rows))
			last = report->options->verbose ? row[1]->location->line - 1 :
							  MIN(last, row[1]->location->line - 1);
		for (; rest && *rest && read + 1 < first; read++)
			free(text_next_line(&rest));
		for (uint64_t number = MAX(first, shown + 1);
		     number <= last && (number <= line || (rest && *rest)); number++) {
			auto_free char *text = rest && *rest ? next_line(&rest) : NULL;
			read += text != NULL;
			if (!text && number != line)
				continue;
			show(report,
			     &(struct shown_line){ number, text, number == line ? *row : NULL,
						   text && shown && number > shown + 1 });
			shown = number;
		}
	}
}

static void print_source_line(struct report *report, const struct shown_line *line)
{
	const struct annotation *annotation = report->state;
	enum unit unit = view_info(report->options->view)->unit;
	const struct line_row *row = line->row;
	char share[16] = "";

	if (line->follows_gap)
		fprintf(report->out, "%35s\n", "...");
	if (row && row->exclusive)
		snprintf(share, sizeof(share), "%.2f%%",
			 percent(row->exclusive, annotation->totals.total));
	print_line(report->out, "%8s %9s %9s %6u%s%s", share,
		   *share ? format_weight(unit, row->exclusive).text : "",
		   row ? format_weight(unit, row->inclusive).text : "", line->number,
		   line->text && *line->text ? "  " : "", line->text ?: "");
}

static void print(struct report *report)
{
	const struct annotation *annotation = report->state;

	for (size_t i = 0; i < listing_count(report); i++) {
		const struct listing *listing = &annotation->listings.at[i];
		auto_free char *label = display_label(first_place(listing)->function);
		fputs(i ? "\n" : "", report->out);
		print_line(report->out, "%s, in %s", label, first_place(listing)->document->path);
		if (listing->source.remark)
			print_line(report->out, "%s", listing->source.remark);
		fprintf(report->out, "%8s %9s %9s %6s\n", "Share", "Exclusive", "Inclusive",
			"Line");
		each_line(report, listing, print_source_line);
	}
	if (annotation->listings.len > listing_count(report))
		fprintf(report->out, "\n%zu more methods match. -n shows more.\n",
			annotation->listings.len - listing_count(report));
	if (report->options->view == VIEW_CPU)
		fputs("\nIn optimised code, a sample may belong to a statement next to its line.\n",
		      report->out);
}

static void json_source_line(struct report *report, const struct shown_line *line)
{
	enum unit unit = view_info(report->options->view)->unit;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "line", line->number);
	json_text(json, "text", line->text);
	json_weight(json, "exclusive", unit, line->row ? line->row->exclusive : 0);
	json_weight(json, "inclusive", unit, line->row ? line->row->inclusive : 0);
	json_end_object(json);
}

static void print_json(struct report *report)
{
	const struct annotation *annotation = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_view(json, report->options);
	json_weight(json, "total", view_info(report->options->view)->unit,
		    annotation->totals.total);
	json_begin_array(json, "methods");
	for (size_t i = 0; i < listing_count(report); i++) {
		const struct listing *listing = &annotation->listings.at[i];
		json_begin_object(json, NULL);
		json_function(json, "name", first_place(listing)->function);
		json_text(json, "file", first_place(listing)->document->path);
		json_text(json, "note", listing->source.remark);
		json_begin_array(json, "lines");
		each_line(report, listing, json_source_line);
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	struct annotation *annotation = report->state;

	vec_each(listing, &annotation->listings) {
		vec_free(&listing->rows);
		free(listing->source.text);
		free(listing->source.remark);
	}
	vec_free(&annotation->listings);
	vec_free(&annotation->matches);
	line_totals_deinit(&annotation->totals);
}

const struct report_kind annotate_report = {
	.name = "annotate",
	.state_size = sizeof(struct annotation),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
