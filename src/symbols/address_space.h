/*
 * address_space.h - the address space of one process through time: what code was where, and when.
 *
 * Mappings and methods are added as they arrive, which can be after the samples that need them. So
 * an answer says whether it is settled, and the asker may try again later.
 */
#pragma once

#include "symbols/images.h"
#include "symbols/methods.h"

enum code_kind {
	CODE_UNMAPPED,
	CODE_UNKNOWN,
	CODE_NATIVE,
	CODE_MANAGED,
	CODE_STUB,
};

struct code {
	enum code_kind kind;
	const struct location *frame;
	bool settled;
	bool provisional; /* it would not be settled without `final`, as a successor may be due */
	/* The answer holds for all times from `since` on, for as long as address_space_epoch()
	 * stays. */
	bool lasting;
	uint64_t since;
	struct image_code image;
	uint64_t bias; /* the address less `image.address` */
	struct method *method;
};

/*
 * Reads the present mappings; perf must already be reporting the new ones. With pid 0, it is for a
 * file, or a process that we cannot look into.
 */
struct address_space *address_space_new(struct images *images, pid_t pid);
/* For a process that has just been forked, and may be gone already. */
struct address_space *address_space_fork(const struct address_space *parent, pid_t pid);
void address_space_free(struct address_space *space);

void address_space_map(struct address_space *space, uint64_t time,
		       const struct proc_mapping *mapping);
void address_space_add_view(struct address_space *space, struct memfd_view view);
/* Takes the present mappings as made at `time`, for when reports of them were lost. */
void address_space_read_mappings(struct address_space *space, uint64_t time);
void address_space_exec(struct address_space *space, uint64_t time);
/* Nothing reports its mappings, so the runtime's word on precompiled methods may have to do. */
void address_space_may_miss_images(struct address_space *space);
/* No look-up will be for an earlier time, so what had ended by then may be forgotten. */
void address_space_advance(struct address_space *space, uint64_t time);

/* From the runtime's events. A method's name is taken over; a precompiled one may have size 0. */
void address_space_add_method(struct address_space *space, struct method *method);
void address_space_add_module(struct address_space *space, uint64_t module_id, uint64_t assembly_id,
			      const char *path);
void address_space_add_collectible(struct address_space *space, uint64_t assembly_id);
/* Whether the runtime's list of the methods that it already had is yet to come. */
void address_space_await_rundown(struct address_space *space, bool waiting);
/* Every method loaded before `time` gets reported, so other generated code is a stub. */
void address_space_trust_names_until(struct address_space *space, uint64_t time);

/* With `final`, the answer is always settled, as nothing more will be learnt. */
struct code address_space_look_up(struct address_space *space, uint64_t address, uint64_t time,
				  bool final);
/*
 * A method that can be unloaded, but has been there for long, is presumed to be there still. Once
 * the reports up to `time` are in, this cuts a stack from that time where that proved wrong.
 */
void address_space_retract(struct address_space *space, location_list *frames, uint64_t time);
bool address_space_is_mapped(const struct address_space *space, uint64_t address, uint64_t time);
uint64_t address_space_epoch(const struct address_space *space);
/* Reads instructions near an address that gave `code`. */
bool address_space_read_code(struct address_space *space, const struct code *code, uint64_t address,
			     void *out, size_t len);
/* The part of a managed method that holds `address`, if its unwind codes can be had. */
bool address_space_method_part(struct address_space *space, const struct code *code,
			       uint64_t address, struct method_part *ret);
