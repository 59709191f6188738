#include "clr/events.h"

#include <math.h>

#include "base/text.h"
#include "clr/method_name.h"

/* The runtime samples one allocation for this many bytes, on average. */
#define SAMPLING_DISTANCE (100 * KIB)
#define POINTER_SIZE 8

enum { SUSPEND_FOR_GC = 1, SUSPEND_FOR_GC_PREPARATION = 6 };
enum { GC_TYPE_BACKGROUND = 1 };
enum { POOL_STARVATION = 6 };
enum { METHOD_IS_DYNAMIC = 0x1, METHOD_IS_JITTED = 0x8, METHOD_TIER_SHIFT = 7 };
enum { ASSEMBLY_IS_COLLECTIBLE = 0x8 };
enum { RUNDOWN_METHOD = 144, RUNDOWN_IL_MAP = 150, RUNDOWN_MODULE = 154, RUNDOWN_ASSEMBLY = 156 };

static void read_method_name(struct cursor *c, struct clr_method *method)
{
	method->type = cursor_wide(c);
	method->name = cursor_wide(c);
	method->signature = cursor_wide(c);
}

static void read_method(struct cursor *c, struct clr_method *method)
{
	static const char *const tiers[] = { "unknown",	     "minimal",
					     "optimised",    "quick",
					     "tier 1",	     "tier 1 (OSR)",
					     "instrumented", "tier 1, instrumented" };

	method->id = cursor_u64(c);
	method->module_id = cursor_u64(c);
	method->start = cursor_u64(c);
	method->size = cursor_u32(c);
	method->token = cursor_u32(c);
	uint32_t flags = cursor_u32(c);
	method->dynamic = flags & METHOD_IS_DYNAMIC;
	method->jitted = flags & (METHOD_IS_JITTED | METHOD_IS_DYNAMIC);
	method->tier = tiers[(flags >> METHOD_TIER_SHIFT) % ARRAY_SIZE(tiers)];
	read_method_name(c, method);
	/* ClrInstanceID comes between. The first version of the event ends there. */
	method->code_version = cursor_peek(*c, c->pos + sizeof(uint16_t), sizeof(uint64_t));
}

static void read_module(struct cursor *c, struct clr_event *event)
{
	event->module.id = cursor_u64(c);
	event->module.assembly_id = cursor_u64(c);
	cursor_take(c, 8); /* ModuleFlags, Reserved1 */
	event->module.path = cursor_wide(c);
	struct cursor rest = *c;
	cursor_wide(&rest); /* ModuleNativePath */
	cursor_u16(&rest);  /* ClrInstanceID */
	event->module.pdb_guid = cursor_take(&rest, 16);
	cursor_u32(&rest); /* ManagedPdbAge */
	event->module.pdb_path = cursor_wide(&rest);
}

static void read_il_map(struct cursor *c, struct clr_event *event)
{
	event->il_map.method_id = cursor_u64(c);
	event->il_map.code_version = cursor_u64(c);
	cursor_u8(c); /* MethodExtent */
	size_t len = cursor_u16(c) * sizeof(uint32_t);
	event->il_map.il_offsets = cursor_split(c, len);
	event->il_map.native_offsets = cursor_split(c, len);
}

static void read_allocation_tick(struct cursor *c, struct clr_event *event)
{
	cursor_take(c, 10); /* AllocationAmount, AllocationKind, ClrInstanceID */
	event->allocation.bytes = cursor_u64(c) ?: SAMPLING_DISTANCE;
	cursor_take(c, POINTER_SIZE); /* TypeID */
	event->allocation.type = cursor_wide(c);
}

static void read_allocation_sample(struct cursor *c, struct clr_event *event)
{
	cursor_take(c, 6 + POINTER_SIZE); /* AllocationKind, ClrInstanceID, TypeID */
	event->allocation.type = cursor_wide(c);
	event->allocation.address = cursor_u64(c);
	uint64_t bytes = cursor_u64(c);
	double size = (double)MIN(MAX(bytes, 1), INT64_MAX);
	/* Every byte has the same chance, so the size is divided by the chance that any is hit. */
	event->allocation.bytes = (uint64_t)(size / -expm1(-size / SAMPLING_DISTANCE));
}

static void read_heap_stats(struct cursor *c, struct clr_event *event)
{
	for (size_t part = 0; part < HEAP_PARTS; part++) {
		if (part == HEAP_PARTS - 1)
			cursor_take(c, 30); /* the counts of finalizable and pinned objects, sync
					       blocks and handles; ClrInstanceID */
		event->heap.sizes[part] = cursor_u64(c);
		event->heap.promoted[part] = cursor_u64(c);
	}
}

/* Each generation has ten numbers. The fifth and sixth are its free list and its free objects
 * afterwards. */
static void read_heap_history(struct cursor *c, struct clr_event *event)
{
	cursor_take(c, 2 + 6 * POINTER_SIZE + 6 * sizeof(uint32_t) + POINTER_SIZE);
	for (uint32_t count = cursor_u32(c); count-- && !c->failed;) {
		struct cursor numbers =
			cursor_at(cursor_split(c, 10UL * POINTER_SIZE), 4UL * POINTER_SIZE);

		event->free_bytes += cursor_u64(&numbers);
		event->free_bytes += cursor_u64(&numbers);
	}
}

static void read_fields(struct cursor *c, struct clr_event *event)
{
	uint32_t value;

	switch (event->id) {
	case CLR_GC_SUSPEND_BEGIN:
		value = cursor_u32(c);
		event->suspends_for_gc =
			value == SUSPEND_FOR_GC || value == SUSPEND_FOR_GC_PREPARATION;
		break;
	case CLR_GC_START:
		event->collection.number = cursor_u32(c);
		value = cursor_u32(c);
		event->collection.generation = MIN(value, GENERATIONS - 1);
		event->collection.reason = cursor_u32(c);
		event->collection.background = cursor_u32(c) == GC_TYPE_BACKGROUND;
		break;
	case CLR_GC_END:
		event->collection.number = cursor_u32(c);
		value = cursor_u32(c);
		event->collection.generation = MIN(value, GENERATIONS - 1);
		break;
	case CLR_GC_HEAP_STATS:
		read_heap_stats(c, event);
		break;
	case CLR_GC_HEAP_HISTORY:
		read_heap_history(c, event);
		break;
	case CLR_GENERATION_RANGE:
		value = cursor_u8(c);
		event->region.generation = MIN(value, GENERATIONS - 1);
		event->region.start = cursor_u64(c);
		event->region.size = cursor_u64(c);
		break;
	case CLR_GC_TRIGGERED:
		event->collection.reason = cursor_u32(c);
		break;
	case CLR_GC_GLOBAL_HISTORY:
		event->gen0_budget = cursor_u64(c); /* for each heap */
		event->gen0_budget *= cursor_u32(c);
		break;
	case CLR_ALLOCATION_TICK:
		read_allocation_tick(c, event);
		break;
	case CLR_ALLOCATION_SAMPLED:
		read_allocation_sample(c, event);
		break;
	case CLR_POOL_ADJUSTMENT:
		cursor_take(c, 12); /* AverageThroughput, NewWorkerThreadCount */
		event->pool_was_starved = cursor_u32(c) == POOL_STARVATION;
		break;
	case CLR_EXCEPTION:
		event->exception.type = cursor_wide(c);
		event->exception.message = cursor_wide(c);
		break;
	case CLR_CONTENTION_START:
		/* Skip ContentionFlags, ClrInstanceID, LockID and AssociatedObjectID. */
		cursor_take(c, 3 + 2 * POINTER_SIZE);
		event->contention.owner_tid = cursor_peek(*c, c->pos, sizeof(uint64_t));
		event->contention.owner_field = cursor_take(c, sizeof(uint64_t));
		break;
	case CLR_METHOD_LOAD:
	case CLR_METHOD_UNLOAD:
		read_method(c, &event->method);
		break;
	case CLR_PRECOMPILED_METHOD:
		event->method = (struct clr_method){ .id = cursor_u64(c) };
		read_method_name(c, &event->method);
		event->method.start = cursor_u64(c);
		break;
	case CLR_MODULE_LOAD:
		read_module(c, event);
		break;
	case CLR_IL_MAP:
		read_il_map(c, event);
		break;
	case CLR_ASSEMBLY_LOAD:
		event->assembly.id = cursor_u64(c);
		cursor_take(c, 16); /* AppDomainID, BindingID */
		event->assembly.collectible = cursor_u32(c) & ASSEMBLY_IS_COLLECTIBLE;
		break;
	default:
		break;
	}
}

static struct clr_event decode_as(enum clr_event_id id, const struct record *record)
{
	struct clr_event event = { .id = id };
	struct cursor c = record_payload(record);

	read_fields(&c, &event);
	event.truncated = c.failed;
	return event;
}

struct clr_event clr_decode(const struct record *record)
{
	return decode_as(clr_event_of(record->schema), record);
}

struct clr_event clr_decode_with_rundown(const struct record *record)
{
	uint32_t id = record->schema->id;

	if (strcmp(record->schema->provider, CLR_RUNDOWN_PROVIDER) != 0)
		return decode_as(strcmp(record->schema->provider, CLR_PROVIDER) == 0 ? id : 0,
				 record);
	struct clr_event event = decode_as(id == RUNDOWN_METHOD	  ? CLR_METHOD_LOAD :
					   id == RUNDOWN_IL_MAP	  ? CLR_IL_MAP :
					   id == RUNDOWN_MODULE	  ? CLR_MODULE_LOAD :
					   id == RUNDOWN_ASSEMBLY ? CLR_ASSEMBLY_LOAD :
								    0,
					   record);
	event.in_rundown = true;
	return event;
}

bool clr_sample_is_managed(const struct record *record)
{
	return cursor_peek(record_payload(record), 0, sizeof(uint32_t)) == SAMPLED_MANAGED;
}

char *clr_text(struct cursor wide)
{
	struct buf text = { 0 };

	text_from_wide(&text, wide);
	return buf_string(&text);
}

char *clr_readable_type(struct cursor type)
{
	auto_free char *text = clr_text(type);

	return clr_type_name(text);
}

char *clr_readable_method(const struct clr_method *method)
{
	auto_free char *type = clr_text(method->type);
	auto_free char *name = clr_text(method->name);
	auto_free char *signature = clr_text(method->signature);

	return clr_method_name(type, name, signature);
}

bool clr_method_is_state_machine(const struct clr_method *method)
{
	auto_free char *type =
		wide_equals(method->name, "MoveNext") ? clr_text(method->type) : NULL;

	return type && clr_is_state_machine(type, "MoveNext");
}

const char *gc_reason_name(uint32_t reason)
{
	static const char *const names[] = {
		"AllocSmall",	     "Induced",
		"LowMemory",	     "Empty",
		"AllocLarge",	     "OutOfSpaceSOH",
		"OutOfSpaceLOH",     "InducedNotForced",
		"Internal",	     "InducedLowMemory",
		"InducedCompacting", "LowMemoryHost",
		"PMFullGC",	     "LowMemoryHostBlocking",
		"BGCTuningSOH",	     "BGCTuningLOH",
		"BGCStepping",	     "InducedAggressive",
	};
	return reason < ARRAY_SIZE(names) ? names[reason] : "Unknown";
}

bool gc_reason_is_allocation(uint32_t reason)
{
	return text_starts(gc_reason_name(reason), "Alloc") ||
	       text_starts(gc_reason_name(reason), "OutOfSpace");
}

bool gc_reason_is_large_object(uint32_t reason)
{
	return text_ends(gc_reason_name(reason), "Large") ||
	       strcmp(gc_reason_name(reason), "OutOfSpaceLOH") == 0;
}

bool gc_reason_is_induced(uint32_t reason)
{
	return text_starts(gc_reason_name(reason), "Induced");
}
