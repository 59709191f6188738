/*
 * address_space.h - the address space of one process through time: what code was where, and when.
 *
 * Mappings and methods are added as they arrive, which can be after the samples that need them. So
 * a look-up says whether its result is resolved, and if it is not, the caller may try again later.
 */
#pragma once

#include "symbols/images.h"
#include "symbols/process_lines.h"

enum code_kind {
	CODE_UNMAPPED,
	CODE_UNKNOWN,
	CODE_NATIVE,
	CODE_MANAGED,
	CODE_STUB,
};

/* The result of address_space_look_up(). */
struct code {
	enum code_kind kind;
	const struct location *frame;
	/* False if events that are still to come may change the result. */
	bool resolved;
	/* True if only `final` made it resolved: another method may have taken the address. */
	bool provisional;
	/*
	 * True if the result holds from the time `since` on, until address_space_epoch() changes.
	 */
	bool cacheable;
	uint64_t since;
	struct image_code image;
	uint64_t bias; /* the address minus `image.address` */
	struct method *method;
};

/*
 * Creates an address space with the process's present mappings. perf must already be reporting new
 * ones. Pass pid 0 for a trace file, or for a process that we cannot inspect.
 */
struct address_space *address_space_new(struct images *images, pid_t pid);
/* Creates the address space of a forked child, which may have exited already, from its parent's. */
struct address_space *address_space_fork(const struct address_space *parent, pid_t pid);
void address_space_free(struct address_space *space);

void address_space_map(struct address_space *space, uint64_t time,
		       const struct proc_mapping *mapping);
void address_space_add_view(struct address_space *space, struct memfd_view view);
/* Adds the present mappings from /proc, as if made at `time`. Use it when mmap events were lost. */
void address_space_read_mappings(struct address_space *space, uint64_t time);
void address_space_exec(struct address_space *space, uint64_t time);
/*
 * Notes that nothing reports this process's mappings. The runtime's event for a precompiled method
 * is then accepted even if no known mapping contains the method.
 */
void address_space_may_miss_images(struct address_space *space);
/* Promises that no look-up will be for a time before `time`, so older entries may be freed. */
void address_space_advance(struct address_space *space, uint64_t time);

/*
 * Adds a method from one of the runtime's events, and takes ownership of its name. A precompiled
 * method may have size 0.
 */
void address_space_add_method(struct address_space *space, struct method *method);
const struct methods *address_space_methods(const struct address_space *space);
struct process_lines *address_space_lines(struct address_space *space);
void address_space_add_module(struct address_space *space, uint64_t module_id, uint64_t assembly_id,
			      const char *path);
void address_space_add_collectible(struct address_space *space, uint64_t assembly_id);
/* Sets whether the rundown, which lists the methods compiled before we attached, is still due. */
void address_space_await_rundown(struct address_space *space, bool waiting);
/*
 * Promises that the runtime reports every method loaded before `time`. Until then, any other
 * generated code is taken for a stub.
 */
void address_space_trust_names_until(struct address_space *space, uint64_t time);

/*
 * Returns the code that was at `address` at `time`. Set `final` if no more events will be waited
 * for; the result is then always resolved.
 */
struct code address_space_look_up(struct address_space *space, uint64_t address, uint64_t time,
				  bool final);
/*
 * Returns the resolved `code`'s frame for the instruction that ends at `address`, with its line or
 * what it takes to find that later.
 */
const struct location *address_space_place(struct address_space *space, const struct code *code,
					   uint64_t address, bool is_call);
/*
 * Cuts the stack `frames`, sampled at `time`, at the first method that was wrongly assumed to be
 * loaded. A look-up assumes that of a dynamic or collectible method that has been known for over a
 * second. Call this once the runtime's events up to `time` have arrived.
 */
void address_space_retract(struct address_space *space, location_list *frames, uint64_t time);
bool address_space_is_mapped(const struct address_space *space, uint64_t address, uint64_t time);
/* Returns a counter that changes whenever a cacheable result may have become wrong. */
uint64_t address_space_epoch(const struct address_space *space);
/* Reads instructions at `address`. `code` is the result of a look-up at or near that address. */
bool address_space_read_code(struct address_space *space, const struct code *code, uint64_t address,
			     void *out, size_t len);
/* Finds the method's part that contains `address`. Returns false if it has no unwind codes. */
bool address_space_method_part(struct address_space *space, const struct code *code,
			       uint64_t address, struct method_part *ret);
