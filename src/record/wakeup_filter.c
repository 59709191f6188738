#include "record/wakeup_filter.h"

#include "base/proc.h"
#include "trace/record.h"

/* The bits of common_flags that mean an interrupt. The interrupted thread is not the waker. */
#define IN_INTERRUPT 0x58
#define MAX_THREADS 200000

struct thread_ids {
	uint32_t pid, tid;
};

static void forget(struct wakeup_filter *w, uint32_t tid)
{
	uint32_t *host_tid = map_find_id(&w->host_tids, tid);
	struct thread_ids *ids = host_tid ? map_find_id(&w->threads, *host_tid) : NULL;

	if (ids && ids->tid == tid)
		map_remove(&w->threads, ids);
	if (host_tid)
		map_remove(&w->host_tids, host_tid);
}

static void learn(struct wakeup_filter *w, uint32_t host_tid, uint32_t pid, uint32_t tid)
{
	if (map_count(&w->host_tids) >= MAX_THREADS)
		forget(w, map_key_id(map_first(&w->host_tids)));
	struct thread_ids *ids = map_intern_id(&w->threads, host_tid, sizeof(*ids));
	if (ids->tid != tid)
		*(uint32_t *)map_intern_id(&w->host_tids, tid, sizeof(host_tid)) = host_tid;
	*ids = (struct thread_ids){ pid, tid };
}

void wakeup_filter_enable(struct wakeup_filter *w)
{
	w->enabled = true;
	w->nested = proc_is_nested();
}

void wakeup_filter_deinit(struct wakeup_filter *w)
{
	map_clear(&w->threads);
	map_clear(&w->host_tids);
	vec_free(&w->pending);
	vec_free(&w->ended);
}

void wakeup_filter_add_process(struct wakeup_filter *w, pid_t pid)
{
	auto_vec pid_list tids = { 0 };

	if (w->enabled && !w->nested)
		proc_threads(pid, &tids);
	vec_each(tid, &tids)
		learn(w, *tid, pid, *tid);
}

void wakeup_filter_follow(struct wakeup_filter *w, const struct kernel_event *event)
{
	if (w->enabled && event->type == KERNEL_FORK && !w->nested)
		learn(w, event->tid, event->pid, event->tid);
	if (w->enabled && event->type == KERNEL_EXIT)
		vec_push(&w->ended, event->tid);
}

void wakeup_filter_take(struct wakeup_filter *w, const struct kernel_event *event, bool ours)
{
	const struct record raw = { .schema = event->source->schema,
				    .payload = event->data.data,
				    .size = event->data.len };
	if (event->source->kind == SOURCE_HOST_IDS) {
		if (ours && (int32_t)event->tid > 0)
			learn(w, record_number(&raw, "common_pid"), event->pid, event->tid);
		return;
	}
	if (!w->source) {
		w->source = event->source;
		w->flags_offset = record_field_offset(&raw, "common_flags");
		w->tid_offset = record_field_offset(&raw, "pid");
	}

	bool by_thread = !(cursor_peek(event->data, w->flags_offset, 1) & IN_INTERRUPT) &&
			 (int32_t)event->tid > 0;

	vec_push(&w->pending,
		 (struct pending_wakeup){
			 .time = event->time,
			 .host_tid = cursor_peek(event->data, w->tid_offset, sizeof(pid_t)),
			 .cpu = event->cpu,
			 .waker_pid = by_thread ? event->pid : 0,
			 .waker_tid = by_thread ? event->tid : 0 });
}

void wakeup_filter_select(struct wakeup_filter *w, kernel_event_handler *handler, void *context)
{
	vec_each(wakeup, &w->pending) {
		const struct thread_ids *ids = map_find_id(&w->threads, wakeup->host_tid);
		if (ids)
			handler(context, &(struct kernel_event){ .type = KERNEL_WAKEUP,
								 .pid = ids->pid,
								 .tid = ids->tid,
								 .cpu = wakeup->cpu,
								 .time = wakeup->time,
								 .source = w->source,
								 .waker = { wakeup->waker_pid,
									    wakeup->waker_tid } });
	}
	vec_each(tid, &w->ended)
		forget(w, *tid);
	w->pending.len = w->ended.len = 0;
}
