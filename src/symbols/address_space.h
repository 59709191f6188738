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
	const struct frame *frame;
	bool settled;
	bool provisional; /* it would not be settled without `final`, as a successor may be due */
	/* The answer holds for all times from `since` on, for as long as space_epoch() stays. */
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
struct space *space_new(struct images *images, pid_t pid);
/* For a process that has just been forked, and may be gone already. */
struct space *space_fork(const struct space *parent, pid_t pid);
void space_free(struct space *space);

void space_map(struct space *space, uint64_t time, const struct proc_mapping *mapping);
void space_add_view(struct space *space, struct memfd_view view);
/* Takes the present mappings as made at `time`, for when reports of them were lost. */
void space_read_mappings(struct space *space, uint64_t time);
void space_exec(struct space *space, uint64_t time);
/* Nothing reports its mappings, so the runtime's word on precompiled methods may have to do. */
void space_may_miss_images(struct space *space);
/* No look-up will be for an earlier time, so what had ended by then may be forgotten. */
void space_advance(struct space *space, uint64_t time);

/* From the runtime's events. A method's name is taken over; a precompiled one may have size 0. */
void space_add_method(struct space *space, struct method *method);
void space_add_module(struct space *space, uint64_t module_id, uint64_t assembly_id,
		      const char *path);
void space_add_collectible(struct space *space, uint64_t assembly_id);
/* Whether the runtime's list of the methods that it already had is yet to come. */
void space_await_rundown(struct space *space, bool waiting);
/* Every method loaded before `time` gets reported, so other generated code is a stub. */
void space_trust_names_until(struct space *space, uint64_t time);

/* With `final`, the answer is always settled, as nothing more will be learnt. */
struct code space_look_up(struct space *space, uint64_t address, uint64_t time, bool final);
/*
 * A method that can be unloaded, but has been there for long, is presumed to be there still. Once
 * the reports up to `time` are in, this cuts a stack from that time where that proved wrong.
 */
void space_retract(struct space *space, frame_list *frames, uint64_t time);
bool space_is_mapped(const struct space *space, uint64_t address, uint64_t time);
uint64_t space_epoch(const struct space *space);
/* Reads instructions near an address that gave `code`. */
bool space_read_code(struct space *space, const struct code *code, uint64_t address, void *out,
		     size_t len);
/* The part of a managed method that holds `address`, if its unwind codes can be had. */
bool space_method_part(struct space *space, const struct code *code, uint64_t address,
		       struct method_part *ret);
