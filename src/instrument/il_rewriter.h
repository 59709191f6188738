/*
 * il_rewriter.h - wrap the IL of a method in calls to enter and leave probes.
 *
 * The new body is this, with each `ret` of the old one turned into a jump past the fault handler:
 *
 *	start = enter(key)
 *	try { the old body } fault { leave(key | PROBE_THREW, start) }
 *	leave(key, start)
 *	return result
 *
 * With a `report` probe, a leave() that returns a duration is followed by report(key, start,
 * duration). The functions that can refuse a method return the reason, as a clause about the method
 * that starts with "it" or "its", and otherwise NULL.
 */
#pragma once

#include "symbols/ecma.h"

#define MAX_IL_CODE_BYTES MIB
#define PROBE_THREW 1U

struct il_clause {
	uint32_t kind, try_start, try_size, handler_start, handler_size;
	uint32_t type_or_filter; /* a type's token, or the offset of a filter */
};

/* It borrows the bytes that it was parsed from. */
struct il_method {
	struct cursor code;
	uint32_t locals_token; /* 0 if it has no locals */
	uint16_t max_stack;
	bool zeroes_locals;
	VEC(struct il_clause) clauses;
};

struct il_probe {
	uint64_t address;
	uint32_t signature_token;
};

struct il_probes {
	struct il_probe enter, leave, report; /* `report` is left out if its address is 0. */
	uint64_t key;
};

/* The method's own locals, followed by those that the probes need. */
struct il_locals {
	uint32_t token; /* The caller gets this for the signature from il_extend_locals(). */
	uint16_t first_new;
	bool has_result;
};

/* This has the layout of the runtime's COR_IL_MAP. */
struct il_moved {
	uint32_t old_offset, new_offset, is_accurate;
};

struct il_rewritten {
	struct buf body;
	VEC(struct il_moved) map; /* one entry for each old instruction */
};

/* Parses a method's header, code and exception clauses. Free `ret->clauses` even if it refuses. */
const char *il_method_parse(struct cursor body, struct il_method *ret);
/* Writes the new locals' signature to `out`. `old_locals` is empty for a method without any. */
const char *il_extend_locals(struct cursor method_signature, struct cursor old_locals,
			     struct buf *out, struct il_locals *ret);
/* `out` starts zeroed, and is to be freed even if this refuses. */
const char *il_add_probes(const struct il_method *method, const struct il_locals *locals,
			  const struct il_probes *probes, struct il_rewritten *out);
void il_rewritten_deinit(struct il_rewritten *rewritten);
