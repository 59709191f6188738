#include "record/wakeups.h"

#include "base/proc.h"
#include "trace/record.h"

/* In common_flags. The thread that an interrupt happens to hit is not the waker. */
#define IN_INTERRUPT 0x58
#define MAX_THREADS 200000

static void learn(struct wakeups *w, uint32_t host_tid, uint32_t tid)
{
	if (map_count(&w->tids) >= MAX_THREADS)
		map_remove(&w->tids, map_first(&w->tids));
	*(uint32_t *)map_intern_id(&w->tids, host_tid, sizeof(tid)) = tid;
}

void wakeups_init(struct wakeups *w, pid_t pid)
{
	auto_vec pid_list tids = { 0 };

	w->pid = pid;
	w->nested = proc_is_nested();
	if (!w->nested)
		proc_threads(pid, &tids);
	vec_each(tid, &tids)
		learn(w, *tid, *tid);
}

void wakeups_deinit(struct wakeups *w)
{
	map_clear(&w->tids);
	vec_free(&w->pending);
	vec_free(&w->ended);
}

bool wakeups_take(struct wakeups *w, const struct kernel_event *event)
{
	bool ours = w->pid && event->pid == (uint32_t)w->pid;

	if (ours && event->type == KERNEL_FORK && !w->nested)
		learn(w, event->tid, event->tid);
	if (ours && event->type == KERNEL_EXIT)
		vec_push(&w->ended, event->tid);
	if (event->type != KERNEL_SAMPLE || source_ring(event->source) != RING_WAKEUPS)
		return false;

	const struct record raw = { .schema = event->source->schema,
				    .payload = event->data.data,
				    .size = event->data.len };
	if (event->source->kind == SOURCE_HOST_IDS) {
		if (ours)
			learn(w, record_number(&raw, "common_pid"), event->tid);
		return true;
	}
	bool by_thread =
		!(record_number(&raw, "common_flags") & IN_INTERRUPT) && (int32_t)event->tid > 0;
	w->source = event->source;
	vec_push(&w->pending,
		 (struct pending_wakeup){ event->time, record_number(&raw, "pid"), event->cpu,
					  by_thread ? event->pid : 0, by_thread ? event->tid : 0 });
	return true;
}

static void forget(struct wakeups *w, uint32_t tid)
{
	uint32_t *entry = w->nested ? map_first(&w->tids) : map_find_id(&w->tids, tid);

	while (entry && *entry != tid)
		entry = map_next(entry);
	if (entry)
		map_remove(&w->tids, entry);
}

void wakeups_select(struct wakeups *w, kernel_event_handler *handler, void *context)
{
	vec_each(wakeup, &w->pending) {
		const uint32_t *tid = map_find_id(&w->tids, wakeup->host_tid);
		if (tid)
			handler(context,
				&(struct kernel_event){
					KERNEL_WAKEUP, w->pid, *tid, wakeup->cpu, wakeup->time,
					w->source,
					.waker = { wakeup->waker_pid, wakeup->waker_tid } });
	}
	vec_each(tid, &w->ended)
		forget(w, *tid);
	w->pending.len = w->ended.len = 0;
}
