/*
 * methods.h - the methods that a runtime has reported, by address and time.
 *
 * Dynamic methods reuse addresses at once, and reports arrive out of order, so a method stays in
 * the table until no record from its lifetime can still come.
 */
#pragma once

#include "symbols/process_memory.h"
#include "trace/frame.h"

#define NEVER UINT64_MAX

/* A method's main body or one of its funclets, with Windows x64 unwind codes for its prologue. */
struct method_part {
	uint64_t start, end;
	bool is_funclet;
	uint8_t unwind[63];
};

struct method {
	uint64_t id, module_id, start, size;
	uint64_t loaded;      /* 0 if before we looked */
	uint64_t unloaded;    /* or NEVER */
	uint64_t known_since; /* the time of the report */
	uint32_t token;	      /* 0 if unknown */
	bool jitted, dynamic;
	char *name;

	/* The rest belongs to the table and its user. */
	const struct module *module;
	const struct location *frame;
	bool cached;	     /* someone relies on this answer for its addresses */
	bool assumed_loaded; /* to be alive, at times for which its end may not have been reported
				yet */
	bool parts_read;
	VEC(struct method_part) parts;
	unsigned references;
};

/* Starts out zeroed. */
struct methods {
	struct map buckets;
	size_t count;
	uint64_t horizon;    /* no look-up will be for an earlier time */
	struct map mistakes; /* by frame: when it may have been presumed in vain */
	uint64_t changes;    /* counts the events that outdate a cached answer */
};

/* Copies `method` and takes over its name. NULL if the table is full. */
struct method *methods_add(struct methods *table, const struct method *method);
/* Notes an unload, which describes its method as fully as a load does. Takes over the name. */
void methods_unload(struct methods *table, const struct method *method);
void methods_unload_all(struct methods *table, uint64_t time);
struct method *methods_find(const struct methods *table, uint64_t address, uint64_t time);
/* Whether any method that is still in the table has been there, or will be. */
bool methods_ever_at(const struct methods *table, uint64_t address);
/* Notes that someone relies on there being no method at `address`. */
void methods_mark_absent(struct methods *table, uint64_t address);
/* Whether a method with this frame may have been presumed alive at `time`, and was not. */
bool methods_mistook(const struct methods *table, const struct location *frame, uint64_t time);
void methods_advance(struct methods *table, uint64_t horizon);
void methods_deinit(struct methods *table);

/* Reads the parts of a jitted method from the header that the runtime keeps for it, once. */
void method_read_parts(struct method *method, struct process_memory *memory);
