/*
 * events.h - decode the payloads of the runtime's native events. No other file knows their layouts.
 *
 * Older runtimes send only the first fields of an event. The fields that they lack read as zero.
 */
#pragma once

#include "clr/schemas.h"
#include "trace/record.h"

#define GENERATIONS 3
/* The generations, then the large and the pinned object heap. */
#define HEAP_PARTS 5

/* The strings are UTF-16, and borrow the record's payload. */
struct clr_method {
	uint64_t id, module_id;
	uint64_t code_version; /* Each tier of a method has its own. */
	uint64_t start;	       /* 0 for a method that has no precompiled code */
	uint32_t size;	       /* 0 for CLR_PRECOMPILED_METHOD */
	uint32_t token;
	bool dynamic, jitted;
	const char *tier;
	struct cursor type, name, signature;
};

/*
 * A decoded event. `id` says which member of the union is valid. Other events have no fields that
 * dntrace uses.
 */
struct clr_event {
	enum clr_event_id id;
	bool in_rundown; /* It lists what was loaded earlier, so its time means nothing. */
	bool truncated;	 /* The payload ended before the last field that we read. */
	union {
		/* CLR_GC_SUSPEND_BEGIN. Debuggers and the tiered compiler suspend threads too. */
		bool suspends_for_gc;
		struct {
			uint32_t number, generation, reason;
			bool background;
		} collection; /* CLR_GC_START; CLR_GC_TRIGGERED has only `reason`, and CLR_GC_END
				 `number` and `generation` */
		struct {
			uint64_t sizes[HEAP_PARTS], promoted[HEAP_PARTS];
		} heap;		     /* CLR_GC_HEAP_STATS */
		uint64_t free_bytes; /* CLR_GC_HEAP_HISTORY: the gaps between one heap's objects */
		struct {
			uint64_t start, size;
			uint8_t generation;
		} region;	      /* CLR_GENERATION_RANGE */
		uint64_t gen0_budget; /* CLR_GC_GLOBAL_HISTORY: bytes until the next collection */
		struct {
			uint64_t bytes; /* the allocated bytes that this sample stands for */
			struct cursor type;
			uint64_t address; /* 0 for a tick */
		} allocation;		  /* CLR_ALLOCATION_TICK and CLR_ALLOCATION_SAMPLED */
		bool pool_was_starved;	  /* CLR_POOL_ADJUSTMENT */
		struct {
			struct cursor type, message;
		} exception;
		struct {
			uint64_t owner_tid;
			const void *owner_field; /* `owner_tid` in the payload, or NULL */
		} contention;			 /* CLR_CONTENTION_START */
		struct clr_method method; /* CLR_METHOD_LOAD and _UNLOAD, CLR_PRECOMPILED_METHOD */
		struct {
			uint64_t id, assembly_id;
			struct cursor path, pdb_path;
			const uint8_t *pdb_guid; /* 16 bytes, or NULL */
		} module;
		struct {
			uint64_t method_id, code_version;
			struct cursor il_offsets, native_offsets; /* arrays of 32 bits */
		} il_map;
		struct {
			uint64_t id;
			bool collectible;
		} assembly;
	};
};

/* Returns an event whose `id` is 0 if the record is not from the runtime's own provider. */
struct clr_event clr_decode(const struct record *record);
/*
 * Like clr_decode(), but it also decodes rundown events. Each gets the id of the live event that
 * carries the same information.
 */
struct clr_event clr_decode_with_rundown(const struct record *record);
/* Returns true if the sampled thread was in managed code. is_runtime_sample() must hold. */
bool clr_sample_is_managed(const struct record *record);

/* These return readable text, which the caller frees. */
char *clr_text(struct cursor wide);
char *clr_readable_type(struct cursor type);
char *clr_readable_method(const struct clr_method *method);

bool clr_method_is_state_machine(const struct clr_method *method);

/* Stands for the reason of a collection when that is not known. */
#define GC_REASON_UNKNOWN UINT32_MAX

const char *gc_reason_name(uint32_t reason);
bool gc_reason_is_allocation(uint32_t reason);
bool gc_reason_is_large_object(uint32_t reason);
bool gc_reason_is_induced(uint32_t reason);
