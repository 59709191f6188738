#include "journal.h"

#include <ctype.h>

#include "base/text.h"

#define NUMBER_FIELD(journal, field) transfer_number(journal, &(field), sizeof(field))

static void transfer_number(struct journal *journal, void *field, size_t size)
{
	uint64_t value = 0;

	if (journal->is_writing) {
		memcpy(&value, field, size);
		buf_varint(&journal->out, value);
	} else {
		value = cursor_varint(&journal->in);
		memcpy(field, &value, size);
	}
}

static void transfer_bytes(struct journal *journal, struct cursor *bytes)
{
	NUMBER_FIELD(journal, bytes->len);
	if (journal->is_writing)
		buf_bytes(&journal->out, bytes->data, bytes->data ? bytes->len : 0);
	else
		*bytes = cursor_split(&journal->in, bytes->len);
}

static void transfer_addresses(struct journal *journal, struct address_list *list)
{
	struct cursor bytes = cursor_over(list->at, list->len * sizeof(*list->at));

	transfer_bytes(journal, &bytes);
	*list = (struct address_list){ (const void *)bytes.data, bytes.len / sizeof(*list->at) };
}

void journal_transfer_params(struct journal *journal, struct pipeline_params *params)
{
	NUMBER_FIELD(journal, params->info.start);
	NUMBER_FIELD(journal, params->info.start_utc);
	NUMBER_FIELD(journal, params->info.cpus);
	NUMBER_FIELD(journal, params->has_kernel);
	NUMBER_FIELD(journal, params->single_process);
	NUMBER_FIELD(journal, params->reads_threads);
	NUMBER_FIELD(journal, params->wait_samples);
	NUMBER_FIELD(journal, params->wait_stack_size);
}

/* The schemas of tracepoints and counters are not saved, so a capture cannot have their samples. */
static void transfer_source(struct journal *journal, struct kernel_event *event)
{
	struct perf_source source = event->source ? *event->source : (struct perf_source){ 0 };
	struct cursor provider = cursor_over(source.provider, strlen(source.provider ?: ""));

	if (event->type == KERNEL_SAMPLE && source.schema)
		abort();
	NUMBER_FIELD(journal, source.kind);
	NUMBER_FIELD(journal, source.stacks);
	transfer_bytes(journal, &provider);
	if (journal->is_writing)
		return;
	/* The pipeline tells providers apart by the address of their name. */
	const char *name =
		map_key(map_intern(&journal->sources, provider.data, provider.len, 0, NULL));
	auto_free char *key = xasprintf("%d %d %s", source.kind, source.stacks, name);
	struct perf_source *kept = map_intern_text(&journal->sources, key, sizeof(*kept));
	*kept = (struct perf_source){ .kind = source.kind,
				      .stacks = source.stacks,
				      .provider = *name ? name : NULL };
	event->source = kept;
}

static void transfer_stack(struct journal *journal, struct raw_stack *stack)
{
	transfer_addresses(journal, &stack->kernel);
	transfer_addresses(journal, &stack->user);
	NUMBER_FIELD(journal, stack->has_registers);
	if (!stack->has_registers)
		return;
	NUMBER_FIELD(journal, stack->ip);
	NUMBER_FIELD(journal, stack->sp);
	NUMBER_FIELD(journal, stack->fp);
	NUMBER_FIELD(journal, stack->link);
	for (size_t i = 0; i < ARRAY_SIZE(stack->general); i++)
		NUMBER_FIELD(journal, stack->general[i]);
	transfer_bytes(journal, &stack->copy);
}

static void transfer_kernel_event(struct journal *journal, struct kernel_event *event)
{
	NUMBER_FIELD(journal, event->type);
	NUMBER_FIELD(journal, event->pid);
	NUMBER_FIELD(journal, event->tid);
	NUMBER_FIELD(journal, event->cpu);
	NUMBER_FIELD(journal, event->time);
	transfer_source(journal, event);
	/* This is the largest member of the union, so it carries the others. */
	NUMBER_FIELD(journal, event->mapping.start);
	NUMBER_FIELD(journal, event->mapping.end);
	NUMBER_FIELD(journal, event->mapping.offset);
	NUMBER_FIELD(journal, event->mapping.inode);
	transfer_bytes(journal, &event->data);
	transfer_stack(journal, &event->stack);
}

/* Only built-in records pass through the queue. */
static void transfer_record(struct journal *journal, struct record *record)
{
	enum builtin_event builtin = record->schema ? record->schema->builtin : BUILTIN_NONE;

	NUMBER_FIELD(journal, builtin);
	NUMBER_FIELD(journal, record->time);
	NUMBER_FIELD(journal, record->pid);
	NUMBER_FIELD(journal, record->tid);
	record->schema = builtin_schema(builtin);
	record->cpu = CPU_UNKNOWN;
}

static void transfer_process(struct journal *journal, struct process_message *about)
{
	NUMBER_FIELD(journal, about->serial);
	NUMBER_FIELD(journal, about->time);
	NUMBER_FIELD(journal, about->pid);
	NUMBER_FIELD(journal, about->parent);
	NUMBER_FIELD(journal, about->foreign);
	NUMBER_FIELD(journal, about->with_rundown);
	NUMBER_FIELD(journal, about->from_birth);
	NUMBER_FIELD(journal, about->role);
}

static void transfer(struct journal *journal, struct message *message, struct cursor *data)
{
	NUMBER_FIELD(journal, message->type);
	if (message->type == MESSAGE_KERNEL) {
		transfer_kernel_event(journal, &message->kernel);
		return;
	}
	if (message->type == MESSAGE_RECORD)
		transfer_record(journal, &message->record);
	else if (message->type == MESSAGE_TICK)
		NUMBER_FIELD(journal, message->time);
	else if (message->type != MESSAGE_FINISH && message->type != MESSAGE_ABORT &&
		 message->type != MESSAGE_SCHEDULING)
		transfer_process(journal, &message->about);
	transfer_bytes(journal, data);
}

void journal_write(struct journal *journal, const struct message *message)
{
	struct cursor data = cursor_over(message->data, message->size);
	struct message copy;

	memcpy(&copy, message, sizeof(copy));
	if (copy.type == MESSAGE_IN_RING)
		copy.type = MESSAGE_KERNEL;
	transfer(journal, &copy, &data);
}

struct message *journal_read(struct journal *journal)
{
	struct message read = { 0 };
	struct cursor data = { 0 };

	if (!cursor_left(&journal->in))
		return NULL;
	transfer(journal, &read, &data);
	if (read.type == MESSAGE_KERNEL)
		return message_from_kernel(&read.kernel);
	struct message *message = message_new(read.type, data.len);
	read.size = data.len;
	memcpy(message, &read, sizeof(read));
	if (data.data)
		memcpy(message->data, data.data, data.len);
	if (read.type == MESSAGE_RECORD) {
		message->record.payload = message->data;
		message->record.size = data.len;
	}
	return message;
}

bool journal_covers(const char *path)
{
	return text_starts(path, "/sys/fs/cgroup") || strcmp(path, "/proc/kallsyms") == 0 ||
	       (text_starts(path, "/proc/") && isdigit((unsigned char)path[strlen("/proc/")]));
}
