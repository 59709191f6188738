#include "cli/cli.h"
#include "cli/destination.h"
#include "cli/recording.h"
#include "clr/heap_events.h"
#include "model/model.h"
#include "record/heap_snapshot.h"

/* A sink that counts what the snapshot holds, and passes it on. */
struct tally {
	struct sink sink;
	struct destination destination;
	struct model model;
	struct heap_dump dump;
	uint64_t objects, lost, pause_ns, walks;
};

static void on_pause(void *context, const struct gc_pause *pause)
{
	struct tally *t = context;

	t->pause_ns += pause->end - pause->start;
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct tally *t = container_of(sink, struct tally, sink);

	model_begin(&t->model, info->start);
	return t->destination.sink->begin(t->destination.sink, info);
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct tally *t = container_of(sink, struct tally, sink);
	struct heap_entries entries = heap_entries_of(record);
	enum heap_dump_step step = heap_dump_follow(&t->dump, record);

	model_add(&t->model, record);
	if (step == HEAP_DUMP_RESTART)
		t->objects = 0;
	if (step == HEAP_DUMP_ADD && entries.id == CLR_HEAP_NODES)
		t->objects += entries.left;
	t->walks += entries.id == CLR_HEAP_NODES && !entries.index;
	if (record->schema->builtin == BUILTIN_LOST)
		t->lost += record_number(record, "Count");
	return t->destination.sink->record(t->destination.sink, record);
}

static struct error *on_flush(struct sink *sink)
{
	struct sink *writer = container_of(sink, struct tally, sink)->destination.sink;

	return writer->flush(writer);
}

static struct error *check_room(const struct target *target, const struct heap_estimate *estimate,
				bool is_forced)
{
	auto_free char *holder = estimate->room.limit ?
					 xasprintf("its limit of %s leaves",
						   format_size(estimate->room.limit).text) :
					 xstrdup("the machine has free");

	say("A snapshot stops process %d (%s) for up to about %s, and takes up to about %s more of "
	    "its memory.",
	    target->pid, target->name, format_time(estimate->pause_ns).text,
	    format_size(estimate->extra_bytes).text);
	if (is_forced || estimate->extra_bytes <= estimate->allowed_bytes)
		return NULL;
	return error_remedy(
		error_with(
			STATUS_TRACING,
			"that may not fit in the %s that %s, and the kernel could kill the process",
			format_size(estimate->room.bytes).text, holder),
		"collect-linux --profile live-heap needs little memory; --force takes the snapshot "
		"even so");
}

static struct error *take(const struct arguments *arguments, const struct target *target,
			  struct tally *t, struct tables *tables)
{
	const char *output = arguments_get(arguments, "output");
	bool is_forced = arguments_get(arguments, "force");
	struct heap_estimate estimate = heap_snapshot_estimate(target->pid);
	auto_free char *path =
		output ? xstrdup(output) : destination_default_path(target->name, "heap.nettrace");

	TRY(check_room(target, &estimate, is_forced));
	if (arguments_get(arguments, "dry-run"))
		return NULL;
	auto_close int signal_fd = catch_signals();
	t->destination.has_default_name = !output;
	TRY(destination_open(&t->destination, path, true, signal_fd, tables));
	TRY(destination_finish(&t->destination,
			       heap_snapshot_take(&(struct heap_snapshot_params){
				       .target = target,
				       .buffer_bytes = is_forced ? 0 : estimate.allowed_bytes,
				       .stop_fd = signal_fd,
				       .tables = tables,
				       .sink = &t->sink })));
	say("The snapshot has %s. The process was stopped for %s.",
	    format_counted(t->objects, "object").text, format_time(t->pause_ns).text);
	if (t->walks > 1)
		say("The runtime walked the heap %s, as it does so in each collection that the "
		    "process sets off meanwhile.",
		    format_counted(t->walks, "time").text);
	destination_print_result(&t->destination);
	if (t->lost)
		return error_remedy(
			error_with(STATUS_TRACING,
				   "the snapshot is incomplete, as the runtime had no room for %s",
				   format_counted(t->lost, "event").text),
			"--force lets it take more memory");
	return t->objects ? NULL :
			    error_remedy(error_with(STATUS_TRACING,
						    "the runtime has not walked its heap"),
					 "a runtime that waits at its start has none yet");
}

static struct error *run(const struct arguments *arguments)
{
	struct tally t = { .sink = { .begin = on_begin, .record = on_record, .flush = on_flush } };
	struct tables tables;
	struct target target;

	TRY(arguments_allow(arguments, 0));
	tables_init(&tables);
	model_init(&t.model, &(struct model_listener){ .pause = on_pause, .context = &t }, false);
	struct error *err =
		open_runtime(arguments, &target) ?: take(arguments, &target, &t, &tables);
	target_close(&target);
	destination_deinit(&t.destination);
	model_deinit(&t.model);
	tables_deinit(&tables);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "The process" },
	PROCESS_OPTIONS,
	{ .help = "Options" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .help = "The snapshot (default: NAME_DATE_TIME.heap.nettrace)" },
	{ .name = "dry-run", .help = "Only say what a snapshot would cost" },
	{ .name = "force", .help = "Take it even if the process may run out of memory" },
	{ 0 },
};

const struct command heap_command = {
	.name = "heap",
	.operands = "(-p PID | -n NAME) [OPTION...]",
	.summary = "Take a snapshot of the managed heap, to see what keeps memory alive",
	.options = options,
	.epilogue = "Examples:\n"
		    "  dntrace heap -p 4120 -o after.nettrace && dntrace report after.nettrace\n"
		    "  dntrace report diff before.nettrace after.nettrace\n",
	.run = run,
};
