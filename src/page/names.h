/* names.h - the functions, lines and texts that the page refers to by number, and the source around
 * those lines. */
#pragma once

#include "page/columns.h"
#include "report/report.h"

/* A zeroed struct is empty. In each list, the number 0 stands for none. */
struct page_names {
	struct map places; /* from a function, a line and a file to its number */
	VEC(const struct location *) place_list;
	VEC(uint32_t) by_location, by_function; /* caches of `places` */
	struct map texts;
	struct buf key;
};

/* A place is a function with a line, or without one. */
uint32_t page_place(struct page_names *names, const struct location *location);

/* Returns the place in `function` that `location` is, or else the function without a line. */
uint32_t page_place_in(struct page_names *names, const struct function *function,
		       const struct location *location);

uint32_t page_text(struct page_names *names, const char *text);

/* Writes "places", "functions", "files" and "texts". Call it after all numbers have been given. */
void page_names_write(struct page_names *names, struct columns *out,
		      const struct report_options *options);

void page_names_deinit(struct page_names *names);
