/*
 * frame.h - stack frames: a function in a module, with no process and no address.
 *
 * Frames are interned, so equal pointers mean the same function, and they live as long as their
 * table. All samples in one function share a frame, and so do the tiers of a managed method.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"

/* TraceEvent reads at most 8,190 frames. */
#define MAX_STACK_DEPTH 4096
/* Of the code at which the kernel starts a program, or its loader. */
#define ENTRY_NAME "_start"

/* These values are stored in traces. */
enum module_kind {
	MODULE_NATIVE,
	MODULE_MANAGED,
	MODULE_RUNTIME, /* the .NET runtime's native libraries and stubs */
	MODULE_KERNEL,
	MODULE_MARKER, /* holds no code, only frames such as [cut] */
	MODULE_KINDS,
};

struct module {
	uint32_t index; /* dense, from 0 */
	enum module_kind kind;
	const char *path;
	const char *name;     /* what reports show */
	const char *build_id; /* in hex, or "" */
};

struct frame {
	uint32_t index;	       /* dense, from 0 */
	enum module_kind kind; /* its module's, for loops over whole stacks */
	const struct module *module;
	uint32_t offset;  /* of the function's start in an image; 0 where that has no meaning */
	const char *name; /* NULL if unknown */
};

/* Leaf first. Borrows `frames`. */
struct stack {
	const struct frame *const *frames;
	uint32_t depth;
};

typedef VEC(const struct frame *) frame_list;

struct frames {
	struct map modules, frames;
	struct buf key;
	const struct frame *cut;      /* the root of a stack whose real root is missing */
	const struct frame *gap;      /* stands for one or more callers that are missing */
	const struct frame *rare;     /* stands for branches that a call tree has no room for */
	const struct frame *overflow; /* stands for any new frame once the table is full */
};

void frames_init(struct frames *table);
void frames_deinit(struct frames *table);
const struct module *frames_module(struct frames *table, enum module_kind kind, const char *path,
				   const char *build_id);
/* Managed modules are known by their assembly's name alone, wherever they were loaded from. */
const struct module *frames_assembly(struct frames *table, const char *name);
const struct frame *frames_intern(struct frames *table, const struct module *module,
				  uint32_t offset, const char *name);
/* A frame that is only a label, such as "[cut]". */
const struct frame *frames_marker(struct frames *table, const char *name);

/* "module!name", or "module!0xOFFSET". The caller frees it. */
char *frame_label(const struct frame *frame);

static inline bool frame_is_entry(const struct frame *frame)
{
	return frame->kind == MODULE_NATIVE && frame->name && strcmp(frame->name, ENTRY_NAME) == 0;
}

static inline struct stack stack_of(const frame_list *list)
{
	return (struct stack){ list->at, (uint32_t)list->len };
}

/* Replaces the contents of `list`. */
void frame_list_set(frame_list *list, struct stack stack);
