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

/* The length of a GUID in hex, in the order that symbol servers use. */
#define PDB_ID_LENGTH 32

/* What identifies the portable PDB of an assembly. */
struct pdb_reference {
	uint32_t index; /* dense, from 0 */
	const char *id;
	const char *name;     /* the PDB's file name */
	const char *assembly; /* the path of the assembly in the target */
	const char *checksum; /* as in "SHA256:HEX", or "" */
	/* These two tell of the last search for it. */
	bool is_found;
	char *problem; /* why a file that was found is of no use, or NULL */
};

/* A source file. */
struct document {
	uint32_t index; /* dense, from 0 */
	const char *path;
	const char *hash;		 /* SHA-1 or SHA-256 in hex, or "" */
	const struct pdb_reference *pdb; /* NULL for native code */
};

/* The text of a document, as far as it has been found. */
struct source {
	char *text;   /* or NULL */
	char *remark; /* why there is no text, or why it may be another; else NULL */
};

/*
 * A place in a function. It has either a line, or else what it takes to find the line later.
 *
 * A call that was inlined is a frame of its own, as in `perf script`: the callee's location, marked
 * `inlined`, is followed in the stack by the location of the call.
 */
struct location {
	const struct function *function;
	const struct document *document; /* NULL if the line is not known */
	uint32_t line;
	uint32_t index; /* dense, from 1; 0 for a function's `anywhere` */
	/* Without a line: the offset in the method's IL or in the native function, plus 1. */
	uint32_t offset;
	uint32_t token; /* without a line: the method's, and its PDB */
	const struct pdb_reference *pdb;
	/* While a stack is being unwound, an inlined frame has the frame of its call here. */
	const struct location *call;
	bool inlined;
};

/* What a function of the runtime is known to do. Traces store these values. */
enum runtime_work {
	WORK_NONE = 0,	   /* It is not the runtime's, or the recording did not look. */
	WORK_UNMARKED = 1, /* It does whatever its caller does. */
	WORK_GC = 2,
	WORK_ALLOCATION = 3,
	WORK_JIT = 4,
	WORK_TYPE_LOADING = 5,
	WORK_METHOD_PREPARATION = 6,
	WORK_ASSEMBLY_LOADING = 7,
	WORK_EXCEPTIONS = 8,
	WORK_LOCKS = 9,
	WORK_PGO_COUNTERS = 10,
	WORK_START_UP = 11,
	WORK_THREAD_START = 12,
	WORK_TRACING = 13,
	WORKS,
};

struct function {
	uint32_t index;	       /* dense, from 0 */
	uint8_t kind;	       /* a copy of its module's, for loops over whole stacks */
	uint8_t work;	       /* an `enum runtime_work` */
	bool is_state_machine; /* It is the MoveNext of an async method or an iterator. */
	const struct module *module;
	const char *name; /* NULL if unknown */
	uint32_t offset;  /* where it starts in its image; 0 where that has no meaning */
	/*
	 * The location for an unknown place in this function. It is embedded to share a cache line.
	 */
	struct location anywhere;
	/*
	 * For a stripped function of the runtime, its name in the runtime's call tables. For the
	 * stub of an endpoint, what it serves. Otherwise NULL.
	 */
	const char *alias;
};

/* A list of locations, leaf first. It borrows `frames`. */
struct stack {
	const struct location *const *frames;
	uint32_t depth;
};

typedef VEC(const struct location *) location_list;

struct frames {
	struct map modules, functions, locations, documents, pdbs, aliases;
	bool has_runtime_work, has_inlined; /* Some function or location has that. */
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
/* These two return NULL once the table is full. `place` needs no `index`. */
const struct document *frames_document(struct frames *table, const struct document *place);
struct pdb_reference *frames_pdb(struct frames *table, const struct pdb_reference *pdb);
/* These three add facts to a function. `alias` may be NULL. */
void frames_set_work(struct frames *table, const struct function *function, enum runtime_work work);
void frames_set_alias(struct frames *table, const struct function *function, const char *alias);
void frames_set_state_machine(const struct function *function);
/* Interns a frame that is only a label, such as "[cut]". */
const struct location *frames_marker(struct frames *table, const char *name);

/* Whether it is a native program or library that has not come with the system. */
bool module_is_users_native_code(const struct module *module);

/* Returns "module!name" or "module!0xOFFSET". The caller frees it. */
char *function_label(const struct function *function);

/* Returns `location` if it has a line, and else its function's `anywhere`. */
static inline const struct location *location_by_line(const struct location *location)
{
	return location->document || location->inlined ? location : &location->function->anywhere;
}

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
