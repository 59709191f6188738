#include "analysis/runtime_support.h"

#include "base/buf.h"

enum { OLDEST_PARTLY_KNOWN = 6, OLDEST_KNOWN = 8, NEWEST_KNOWN = 11 };

/* Returns a number below 1 if the runtime did not give its version. */
static long major_version(const struct process *process)
{
	return strtol(process->runtime_version, NULL, 10);
}

enum runtime_support runtime_support_of(const struct process *process)
{
	if (!process->runtime_version)
		return RUNTIME_NOT_ATTACHED;
	long major = major_version(process);
	if (major < OLDEST_PARTLY_KNOWN || major > NEWEST_KNOWN)
		return RUNTIME_NOT_KNOWN;
	return major < OLDEST_KNOWN ? RUNTIME_PARTLY_KNOWN : RUNTIME_KNOWN;
}

/* Begins a sentence about the processes with that support. Returns false if there are none. */
static bool put_processes(struct buf *text, const struct model *model, enum runtime_support support)
{
	const struct process *first = NULL;
	size_t count = 0;

	model_each_described(process, model) {
		if (runtime_support_of(process) == support && !count++)
			first = process;
	}
	if (!first)
		return false;
	buf_printf(text, "%sProcess %u ", text->len ? " " : "", first->pid);
	if (major_version(first) > 0)
		buf_printf(text, "(.NET %ld)", major_version(first));
	else
		buf_text(text, "(.NET of unknown version)");
	if (count > 1)
		buf_printf(text, " and %zu more run", count - 1);
	else
		buf_text(text, " runs");
	return true;
}

char *runtime_support_note(const struct model *model)
{
	struct buf text = { 0 };

	if (put_processes(&text, model, RUNTIME_NOT_KNOWN))
		buf_printf(&text,
			   " on a runtime that this dntrace does not know; it knows .NET %d to %d. "
			   "Frames may lack names, and a wait whose reason neither an event nor "
			   "a method's name shows is counted as other.",
			   OLDEST_PARTLY_KNOWN, NEWEST_KNOWN);
	if (model->has_states && put_processes(&text, model, RUNTIME_PARTLY_KNOWN))
		buf_printf(&text,
			   " on a runtime before .NET %d, where a wait for the GC looks much like "
			   "any other. A short one may be counted as other, or as part of the wait "
			   "that it follows.",
			   OLDEST_KNOWN);
	return text.len ? buf_string(&text) : NULL;
}
