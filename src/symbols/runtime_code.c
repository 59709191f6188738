#include "symbols/runtime_code.h"

#include <ctype.h>

#include "base/log.h"
#include "base/text.h"
#include "symbols/stripped_image.h"

#define TRACEPOINTS "__tracepoints"
#define POINTER 8UL
/* A table is believed only if it has this many entries in a row. */
#define SHORTEST_QCALL_TABLE 30
#define SHORTEST_CLASS_TABLE 10
#define LONGEST_NAME 120
/* IGCHeap has from 89 to 93 methods in .NET 8 to 11, and new ones come at its end. */
enum { FEWEST_GC_SLOTS = 80, MOST_GC_SLOTS = 110, SLOT_COLLECT = 28, SLOT_ALLOCATE = 53 };
enum {
	LARGEST_ALLOCATOR = 1024,
	LARGEST_HELPER = 512,
	LARGEST_WRAPPER = 192,
	ALLOCATOR_LEVELS = 5,
	REGISTER_BITS = 7
};

struct runtime_function {
	uint8_t work;
	uint8_t distance; /* in calls, from the evidence for `work` */
	char *alias;
};

struct runtime_code {
	struct elf_file *elf;
	enum runtime_work of_all; /* what the whole file does, or WORK_NONE */
	struct runtime_function *functions;
	const uint64_t *starts;
	uint32_t count;
};

/* The functions that write one of these events do that work, as do their callers up to `levels`. */
static const struct event_site {
	const char *event;
	enum runtime_work work;
	uint8_t levels;
} event_sites[] = {
	{ "TypeLoadStart", WORK_TYPE_LOADING, 2 },
	{ "R2RGetEntryPointStart", WORK_METHOD_PREPARATION, 2 },
	{ "MethodLoadVerbose_V1", WORK_METHOD_PREPARATION, 2 },
	{ "MethodJittingStarted_V1", WORK_JIT, 2 },
	{ "TieredCompilationBackgroundJitStart", WORK_JIT, 2 },
	{ "AssemblyLoadStart", WORK_ASSEMBLY_LOADING, 2 },
	{ "ExceptionThrown_V1", WORK_EXCEPTIONS, 2 },
	{ "ContentionStart_V2", WORK_LOCKS, 2 },
	{ "ThreadCreating", WORK_THREAD_START, 1 },
	{ "EEStartupStart_V1", WORK_START_UP, 2 },
};

struct runtime_code *runtime_code_open(struct elf_file *elf, const char *path)
{
	const char *name = text_basename(path);
	uint64_t size;
	enum runtime_work of_all =
		text_starts(name, "libclrjit") ? WORK_JIT :
		text_starts(name, "libclrgc")  ? WORK_GC :
		text_starts(name, "libhostfxr") || text_starts(name, "libhostpolicy") ?
						WORK_START_UP :
						WORK_NONE;

	if (!of_all &&
	    !(stripped_image_section(elf, TRACEPOINTS, &size) &&
	      stripped_image_mentions(elf, "g_dacTable")) &&
	    strcmp(name, "libcoreclr.so") != 0)
		return NULL;
	struct runtime_code *code = xcalloc(1, sizeof(*code));
	*code = (struct runtime_code){ .elf = elf, .of_all = of_all };
	return code;
}

struct reader {
	struct stripped_image image;
	struct runtime_function *functions;
	bool has_gc; /* The GC's interface has been found, with its slots where we expect them. */
};

static uint32_t function_at(const struct reader *r, uint64_t place)
{
	return stripped_image_function(&r->image, stripped_image_pointer(&r->image, place));
}

/* Returns the string that the pointer at `place` leads to, if it is a name; else NULL. */
static const char *name_at(const struct reader *r, uint64_t place)
{
	const char *name =
		stripped_image_string(&r->image, stripped_image_pointer(&r->image, place));
	size_t len = 0;

	while (len <= LONGEST_NAME &&
	       (isalnum((unsigned char)name[len]) || name[len] == '_' || name[len] == '.'))
		len++;
	return len && !name[len] ? name : NULL;
}

/* The linker merges functions with the same code. One that has two names gets neither. */
static void set_alias(struct reader *r, uint32_t function, const char *type, const char *name)
{
	char **alias = &r->functions[function].alias;
	auto_free char *whole = xasprintf("%s%s%s", type, *type ? "." : "", name);

	replace_string(alias, !*alias || strcmp(*alias, whole) == 0 ? whole : "");
}

/* QCalls are in a table of { name, function }. Returns the size of the one at `place`, or 0. */
static size_t read_qcalls(struct reader *r, uint64_t place)
{
	size_t count = 0;

	while (name_at(r, place + 2 * POINTER * count) &&
	       function_at(r, place + 2 * POINTER * count + POINTER) != NO_FUNCTION)
		count++;
	for (size_t i = 0; count >= SHORTEST_QCALL_TABLE && i < count; i++)
		set_alias(r, function_at(r, place + 2 * POINTER * i + POINTER), "",
			  name_at(r, place + 2 * POINTER * i));
	return count * 2 * POINTER;
}

static bool is_fcall(const struct reader *r, uint64_t entry)
{
	return stripped_image_pointer(&r->image, entry + POINTER) &&
	       name_at(r, entry + 2 * POINTER);
}

/*
 * FCalls are listed by class, as { class, namespace, entries }. An entry is { flags, function,
 * name }, and may be followed by a signature.
 */
static size_t read_fcalls(struct reader *r, uint64_t place)
{
	size_t count = 0;

	for (uint64_t at = place;
	     name_at(r, at) && name_at(r, at + POINTER) &&
	     stripped_image_pointer(&r->image, at + 2 * POINTER) && !name_at(r, at + 2 * POINTER);
	     at += 3 * POINTER)
		count++;
	for (size_t i = 0; count >= SHORTEST_CLASS_TABLE && i < count; i++) {
		uint64_t class = place + 3 * POINTER * i;
		for (uint64_t entry = stripped_image_pointer(&r->image, class + 2 * POINTER);
		     is_fcall(r, entry);
		     entry += is_fcall(r, entry + 3 * POINTER) ? 3 * POINTER : 4 * POINTER) {
			if (function_at(r, entry + POINTER) != NO_FUNCTION)
				set_alias(r, function_at(r, entry + POINTER), name_at(r, class),
					  name_at(r, entry + 2 * POINTER));
		}
	}
	return count * 3 * POINTER;
}

/* Marks a function, and its callers up to `levels`. The nearest evidence wins. */
static void mark(struct reader *r, uint32_t function, enum runtime_work work, uint8_t distance,
		 uint8_t levels)
{
	struct runtime_function *marked = &r->functions[function];

	if (marked->work && marked->distance <= distance)
		return;
	marked->work = work;
	marked->distance = distance;
	call_lists_each(caller, &r->image.callers, function)
	{
		if (distance < levels)
			mark(r, *caller, work, distance + 1, levels);
	}
}

/* Sets `depths` of the functions within `levels` calls of `start` to their distance plus 1, and
 * counts them. */
static size_t reach(const struct reader *r, uint32_t start, uint8_t levels, uint8_t *depths)
{
	auto_vec VEC(uint32_t) queue = { 0 };

	memset(depths, 0, r->image.count);
	depths[start] = 1;
	vec_push(&queue, start);
	for (size_t i = 0; i < queue.len && depths[queue.at[i]] <= levels; i++) {
		uint32_t function = queue.at[i];
		call_lists_each(callee, &r->image.callees, function)
		{
			if (!depths[*callee])
				vec_push(&queue, *callee);
			depths[*callee] = depths[*callee] ?: depths[function] + 1;
		}
	}
	return queue.len;
}

/* The collection itself is what both the allocator and GC.Collect call, and is large. */
static void read_gc_interface(struct reader *r, uint64_t table)
{
	uint32_t allocate = function_at(r, table + SLOT_ALLOCATE * POINTER),
		 collect = function_at(r, table + SLOT_COLLECT * POINTER);
	auto_free uint8_t *near_allocator = xmalloc(r->image.count);
	auto_free uint8_t *scratch = xmalloc(r->image.count);

	reach(r, allocate, 3, near_allocator);
	call_lists_each(callee, &r->image.callees, collect)
	{
		if (!near_allocator[*callee] || r->functions[*callee].work ||
		    reach(r, *callee, 8, scratch) <= 100)
			continue;
		mark(r, *callee, WORK_GC, 0, 0);
		r->has_gc = true;
		mark(r, collect, WORK_GC, 0, 0);
		mark(r, allocate, WORK_ALLOCATION, 0, 0);
	}
}

static size_t count_functions(const struct reader *r, uint64_t place)
{
	size_t count = 0;

	while (function_at(r, place + count * POINTER) != NO_FUNCTION)
		count++;
	return count;
}

static void read_tables(struct reader *r)
{
	uint64_t last_table = 0, next = 0;
	size_t last_slots = 0;

	vec_each(pointer, &r->image.pointers) {
		if (pointer->place < next)
			continue;
		size_t slots = count_functions(r, pointer->place);
		/* The server's and the workstation's GC have one table each, side by side. */
		if (slots >= FEWEST_GC_SLOTS && slots <= MOST_GC_SLOTS && slots == last_slots) {
			read_gc_interface(r, last_table);
			read_gc_interface(r, pointer->place);
		}
		if (slots) {
			last_table = pointer->place;
			last_slots = slots;
		}
		next = pointer->place + (slots				? slots * POINTER :
					 read_qcalls(r, pointer->place) ?:
						 read_fcalls(r, pointer->place));
	}
}

/* A tracepoint's record begins with its name. Code tests the word after that. */
static void read_event_sites(struct reader *r)
{
	vec_each(reference, &r->image.references) {
		/* An instruction with an immediate operand counts from one byte further. */
		uint64_t record = (reference->address + 1) / POINTER * POINTER - POINTER;
		const char *name =
			stripped_image_string(&r->image, stripped_image_pointer(&r->image, record));
		for (size_t i = 0;
		     text_starts(name, "DotNETRuntime:") && i < ARRAY_SIZE(event_sites); i++) {
			if (strcmp(strchr(name, ':') + 1, event_sites[i].event) == 0)
				mark(r, reference->function, event_sites[i].work, 0,
				     event_sites[i].levels);
		}
	}
}

/* Whether the x86-64 code has the `len` bytes, with any register in the low bits of the second. */
static bool has_instruction(struct cursor code, const char *bytes, size_t len)
{
	for (const uint8_t *at = code.data, *end = at + code.len;
	     (at = memchr(at, bytes[0], end - at)) && len <= (size_t)(end - at); at++) {
		if ((at[1] & ~REGISTER_BITS) == ((uint8_t)bytes[1] & ~REGISTER_BITS) &&
		    memcmp(at + 2, bytes + 2, len - 2) == 0)
			return true;
	}
	return false;
}

#define HAS(code, bytes) has_instruction(code, bytes, sizeof(bytes) - 1)

/* The helpers through which managed code allocates are small, and lead to the allocator. */
static void mark_allocator(struct reader *r, uint32_t function, uint8_t distance)
{
	if (r->functions[function].work)
		return;
	mark(r, function, WORK_ALLOCATION, distance, 0);
	call_lists_each(caller, &r->image.callers, function)
	{
		if (distance < ALLOCATOR_LEVELS &&
		    stripped_image_code(&r->image, *caller).len <=
			    (distance < 2 ? LARGEST_ALLOCATOR : LARGEST_WRAPPER))
			mark_allocator(r, *caller, distance + 1);
	}
}

/* Some functions are known by their x86-64 instructions. */
static void read_instructions(struct reader *r)
{
	for (uint32_t i = 0; i < r->image.count; i++) {
		struct cursor code = stripped_image_code(&r->image, i);
		bool is_small = code.len <= LARGEST_HELPER;
		/* A probe of tiered PGO draws a random number: shl 13, shr 17, shl 5. */
		if (is_small && HAS(code, "\xc1\xe0\x0d") && HAS(code, "\xc1\xe8\x11") &&
		    HAS(code, "\xc1\xe0\x05"))
			mark(r, i, WORK_PGO_COUNTERS, 0, 0);
		/* A stub that has the runtime find a call's target saves all arguments, up to xmm7.
		 */
		else if (is_small &&
			 (HAS(code, "\x66\x0f\x7f\x7c\x24") || HAS(code, "\x66\x0f\x7f\xbc\x24")))
			mark(r, i, WORK_METHOD_PREPARATION, 0, 0);
		/* The allocator calls the GC's slot for it, with the thread-local allocation
		 * context. */
		else if (r->has_gc && HAS(code, "\xff\x90\xa8\x01\x00\x00") &&
			 HAS(code, "\x66\x66\x48\xe8"))
			mark_allocator(r, i, 0);
	}
}

static void read_code(struct runtime_code *code)
{
	struct reader r = { 0 };

	stripped_image_open(&r.image, code->elf, TRACEPOINTS);
	code->starts = r.image.starts;
	code->count = r.image.count;
	code->functions = r.functions = xcalloc(code->count + 1UL, sizeof(*r.functions));
	read_tables(&r);
	read_event_sites(&r);
	read_instructions(&r);
	stripped_image_close(&r.image);
	size_t marked[WORKS] = { 0 }, named = 0;
	for (uint32_t i = 0; i < code->count; i++) {
		marked[code->functions[i].work]++;
		named += code->functions[i].alias != NULL;
	}
	log_debug(DEBUG_SYMBOLS,
		  "of the runtime's %u functions, its tables name %zu; %zu are marked, %zu as the "
		  "GC and %zu as allocation",
		  code->count, named, code->count - marked[WORK_NONE], marked[WORK_GC],
		  marked[WORK_ALLOCATION]);
}

void runtime_code_describe(struct runtime_code *code, struct frames *frames,
			   const struct function *function)
{
	if (!code->of_all && !code->functions)
		read_code(code);
	size_t count =
		count_at_most(code->starts, code->count, sizeof(*code->starts), function->offset);
	const struct runtime_function *known =
		count && code->starts[count - 1] == function->offset ? &code->functions[count - 1] :
								       NULL;

	frames_set_work(frames, function,
			code->of_all		     ?:
				known && known->work ? known->work :
						       WORK_UNMARKED);
	if (known && !function->name)
		frames_set_alias(frames, function, known->alias);
}

void runtime_code_free(struct runtime_code *code)
{
	for (uint32_t i = 0; code && i < code->count; i++)
		free(code->functions[i].alias);
	if (code)
		free(code->functions);
	free(code);
}
