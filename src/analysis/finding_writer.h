/* finding_writer.h - what the files that look for findings share. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/display_name.h"
#include "analysis/function_totals.h"
#include "base/clock.h"
#include "base/text.h"

/* A time shorter than this is never reported, however short the trace. */
#define NOTICEABLE (50 * MILLISECOND)

struct finding {
	const char *kind; /* a stable word, for scripts */
	char *text;
	const struct function *function; /* the method to look at, or NULL */
	const struct location *location; /* the line to look at, or NULL */
	const struct route *route;	 /* the route that suffers most, or NULL */
	enum view view;			 /* the view that shows the problem */
	uint32_t cycle;			 /* for a deadlock, its number in the graph of waits */
	uint64_t request_ns;		 /* the time that it costs requests */
	uint64_t cost_ns;		 /* roughly, the threads' time that it takes */
};

typedef VEC(struct finding) finding_list;

struct finding_writer {
	finding_list *list;
	const struct analysis *analysis;
	uint64_t duration;
	struct buf text; /* of the next finding */
};

static inline void finding_put_name(struct finding_writer *w, const struct function *function)
{
	auto_free char *label = display_label(function);
	buf_text(&w->text, label);
}

/* Appends the name, and " at FILE:LINE" unless `location` is NULL. */
static inline void finding_put_place(struct finding_writer *w, const struct function *function,
				     const struct location *location)
{
	auto_free char *place = display_place(location, false);

	finding_put_name(w, function);
	if (place)
		buf_printf(&w->text, " at %s", place);
}

/* Adds `finding` with the text that has been written since the last one. */
static inline void finding_add(struct finding_writer *w, struct finding finding)
{
	finding.text = xstrdup(buf_string(&w->text));
	vec_push(w->list, finding);
	w->text.len = 0;
}
