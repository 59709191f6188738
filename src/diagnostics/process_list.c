#include "diagnostics/process_list.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include "diagnostics/runtime.h"

#define ANSWER_TIME (2 * SECOND)
#define MAX_PARALLEL_QUERIES 64

static void *query_runtime(void *context)
{
	struct process_list_entry *entry = context;
	_Atomic uint64_t give_up_at = clock_now() + ANSWER_TIME;
	struct runtime runtime;
	struct error *err = runtime_open(entry->pid, &give_up_at, &runtime);

	if (err) {
		entry->problem = err->errnum == ENOENT ? xstrdup(err->what) : error_text(err);
		entry->version = runtime_version_on_disk(entry->pid);
	} else {
		entry->version = runtime.major == INT_MAX ? NULL : xstrdup(runtime.version);
		entry->entry_assembly =
			*runtime.entry_assembly ? xstrdup(runtime.entry_assembly) : NULL;
	}
	entry->major = entry->version ? (int)strtol(entry->version, NULL, 10) : 0;
	error_free(err);
	runtime_close(&runtime);
	return NULL;
}

static int by_name(const void *a, const void *b)
{
	const struct process_list_entry *x = a, *y = b;
	return strcmp(x->name, y->name) ?: COMPARE(x->pid, y->pid);
}

void process_list_read(const pid_list *candidates, process_list *out)
{
	vec_each(pid, candidates) {
		if (!runtime_has_socket(*pid) && !runtime_is_loaded(*pid))
			continue;
		long inner = proc_status_number(*pid, *pid, "NSpid");
		vec_push(out,
			 (struct process_list_entry){
				 .pid = *pid,
				 .inner_pid = inner > 0 ? (pid_t)inner : *pid,
				 .name = proc_thread_name(*pid, *pid) ?: xstrdup(""),
				 .path = proc_link(*pid, "exe") ?: xstrdup(""),
				 .command_line = proc_command_line(*pid, ' ') ?: xstrdup("") });
	}
	vec_sort(out, by_name);
	for (size_t first = 0; first < out->len; first += MAX_PARALLEL_QUERIES) {
		pthread_t threads[MAX_PARALLEL_QUERIES];
		size_t started = 0;
		for (size_t i = first; i < MIN(first + MAX_PARALLEL_QUERIES, out->len); i++) {
			if (pthread_create(&threads[started], NULL, query_runtime, &out->at[i]) ==
			    0)
				started++;
			else
				query_runtime(&out->at[i]);
		}
		while (started)
			pthread_join(threads[--started], NULL);
	}
}

void process_list_free(process_list *list)
{
	vec_each(entry, list) {
		free(entry->name);
		free(entry->path);
		free(entry->command_line);
		free(entry->version);
		free(entry->entry_assembly);
		free(entry->problem);
	}
	vec_free(list);
}
