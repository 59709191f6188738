/*
 * methods.h - the methods that a runtime has reported, by address and time.
 *
 * Dynamic methods reuse addresses at once, and reports arrive out of order, so a method stays in
 * the table until no record from its lifetime can still come.
 */
#pragma once

#include "symbols/debug_info.h"
#include "symbols/process_memory.h"
#include "trace/frame.h"

#define NEVER UINT64_MAX
/* This holds over a million methods of the usual size. */
#define MAX_METHOD_BYTES (512 * MIB)

/* A method's main body or one of its funclets, with Windows x64 unwind codes for its prologue. */
struct method_part {
	uint64_t start, end;
	bool is_funclet;
	uint8_t unwind[63];
};

struct method {
	uint64_t id, module_id, start, size;
	uint64_t loaded;       /* the time of its load, or 0 if that is unknown */
	uint64_t unloaded;     /* the time of its unload, or NEVER */
	uint64_t known_since;  /* the time of the event that described it */
	uint32_t token;	       /* 0 if unknown */
	uint64_t code_version; /* as in the runtime's events; UINT64_MAX if unknown */
	bool jitted, dynamic, is_state_machine;
	char *name;

	/* methods.c and address_space.c set the members below. Others leave them zero. */
	const struct module *module;
	const struct location *frame;
	/* True if a look-up returned it as cacheable. Its unload then counts in `changes`. */
	bool cached;
	/*
	 * True if a look-up returned this method before all unload events for that time had
	 * arrived. If one then arrives, address_space_retract() cuts the affected stacks.
	 */
	bool assumed_loaded;
	bool parts_read, inlinees_read;
	struct inline_tree *inlinees; /* or NULL */
	VEC(struct method_part) parts;
	unsigned references;
};

/* Starts out zeroed. */
struct methods {
	struct map buckets;
	size_t count;
	size_t bytes, bytes_after_sweep;
	bool was_full;	  /* True once a method has been left out for MAX_METHOD_BYTES. */
	uint64_t horizon; /* no look-up will be for an earlier time */
	/* By function: the intervals in which a method may have been wrongly assumed loaded. */
	struct map late_unloads;
	uint64_t changes; /* counts the events that invalidate a cached look-up */
};

/*
 * Adds a copy of `method`, takes ownership of its name, and returns the copy. Returns NULL if the
 * table is full or the method's range is invalid.
 */
struct method *methods_add(struct methods *table, const struct method *method);
/*
 * Marks a method as unloaded, and takes ownership of its name. An unload event describes its method
 * in full, so a method that is not known yet is added.
 */
void methods_unload(struct methods *table, const struct method *method);
void methods_unload_all(struct methods *table, uint64_t time);
struct method *methods_find(const struct methods *table, uint64_t address, uint64_t time);
/* Returns true if any method in the table covers `address`, at whatever time. */
bool methods_ever_at(const struct methods *table, uint64_t address);
/* Notes that a cached look-up found no method at `address`. Adding one then counts in `changes`. */
void methods_mark_absent(struct methods *table, uint64_t address);
/* Returns true if the frame's method was unloaded at `time`, but may have been assumed loaded. */
bool methods_mistook(const struct methods *table, const struct location *frame, uint64_t time);
/* Promises that no look-up will be for a time before `horizon`, and frees what that allows. */
void methods_advance(struct methods *table, uint64_t horizon);
void methods_deinit(struct methods *table);

/* Reads the parts of a jitted method from the header that the runtime keeps for it, once. */
void method_read_parts(struct method *method, struct process_memory *memory);
