/*
 * frame.h - the frames of stacks: modules, functions and locations, with no process or address.
 *
 * As in pprof, a stack is a list of locations, and each location lies in one function. Reports add
 * up by function. All three are interned, so equal pointers mean the same thing, and they live as
 * long as their table. The tiers of a managed method are one function.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"

/* About what an entry of a map takes beside its key and value, with its slots. */
#define MAP_ENTRY_COST 88
/* TraceEvent reads at most 8,190 frames. */
#define MAX_STACK_DEPTH 4096
/* The default limit for the modules, functions and locations of one table together. */
#define MAX_FRAME_BYTES (512 * MIB)
/* The name of the function at which the kernel starts a program or its loader. */
#define ENTRY_NAME "_start"

/* Traces store these values, so do not change or reuse one. */
enum module_kind {
	MODULE_NATIVE = 0,
	MODULE_MANAGED = 1,
	MODULE_RUNTIME = 2, /* the .NET runtime's native libraries and stubs */
	MODULE_KERNEL = 3,
	MODULE_MARKER = 4, /* It holds no code, only frames such as [cut]. */
	MODULE_KINDS,
};

struct module {
	uint32_t index; /* dense, from 0 */
	enum module_kind kind;
	const char *path;
	const char *name;     /* what reports show */
	const char *build_id; /* in hex, or "" */
};

/*
 * A place in a function. A call that was inlined is a frame of its own, as in `perf script`: the
 * callee's location, marked `inlined`, is followed in the stack by the location of the call.
 */
struct location {
	const struct function *function;
	uint32_t offset;  /* of the instruction, from the function's start; 0 if unknown */
	uint32_t line;	  /* 0 if unknown */
	const char *file; /* NULL if unknown */
	bool inlined;
};

struct function {
	/*
	 * The location for an unknown place in this function. It is embedded to share a cache line.
	 */
	struct location anywhere;
	uint32_t index;	       /* dense, from 0 */
	enum module_kind kind; /* a copy of its module's, for loops over whole stacks */
	const struct module *module;
	const char *name; /* NULL if unknown */
	uint32_t offset;  /* where it starts in its image; 0 where that has no meaning */
};

/* A list of locations, leaf first. It borrows `frames`. */
struct stack {
	const struct location *const *frames;
	uint32_t depth;
};

typedef VEC(const struct location *) location_list;

struct frames {
	struct map modules, functions, locations;
	size_t bytes, limit;
	bool was_full; /* True once the table has reached its limit. */
	struct buf key;
	const struct location *cut;	 /* the root of a stack whose real root is missing */
	const struct location *gap;	 /* stands for one or more callers that are missing */
	const struct location *rare;	 /* stands for branches that a call tree has no room for */
	const struct location *overflow; /* stands for any new frame once the table is full */
};

void frames_init(struct frames *table);
void frames_deinit(struct frames *table);
const struct module *frames_module(struct frames *table, enum module_kind kind, const char *path,
				   const char *build_id);
/* Interns a managed module. Only the assembly's name identifies it, not the path it came from. */
const struct module *frames_assembly(struct frames *table, const char *name);
/* Interns a function, and returns its location `anywhere`. */
const struct location *frames_intern(struct frames *table, const struct module *module,
				     uint32_t offset, const char *name);
/* Interns a copy of `place`. Once the table is full, it returns its function's `anywhere`. */
const struct location *frames_location(struct frames *table, const struct location *place);
/* Interns a frame that is only a label, such as "[cut]". */
const struct location *frames_marker(struct frames *table, const char *name);

/* Returns "module!name" or "module!0xOFFSET". The caller frees it. */
char *function_label(const struct function *function);

static inline bool function_is_entry(const struct function *function)
{
	return function->kind == MODULE_NATIVE && function->name &&
	       strcmp(function->name, ENTRY_NAME) == 0;
}

static inline const struct function *stack_function(struct stack stack, uint32_t index)
{
	return stack.frames[index]->function;
}

static inline struct stack stack_of(const location_list *list)
{
	return (struct stack){ list->at, (uint32_t)list->len };
}

/* Replaces the contents of `list`. */
void location_list_set(location_list *list, struct stack stack);
