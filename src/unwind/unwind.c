#include "base/text.h"
#include "unwind/walk.h"

/* Most processes on a machine run little code, so the cache starts small. */
#define FIRST_CACHE_BITS 7
#define MOST_CACHE_BITS 16
#define TRAIL_BITS 6
/* Threads have stacks of their own, so an address in such units mostly tells one from another. */
#define STACK_SHIFT 20
#define INTERRUPTED (1UL << 63)
#define CODE_WINDOW 24

#ifdef __x86_64__
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

/* The last frames of a thread, which follow a return address in libc's start-up code. */
struct root_tail {
	uint64_t address;
	const struct frame *frames[2];
};

struct unwinder {
	struct images *images;
	struct space *space;
	struct root_tail roots[2]; /* by length: other threads have 1, the main thread 2 */
	struct trail trails[1 << TRAIL_BITS];
	footprint_list walked;
	struct site uncached;
	struct site *cache;
	unsigned cache_bits;
	size_t evictions; /* since it last grew */
};

struct unwinder *unwinder_new(struct images *images, struct space *space)
{
	struct unwinder *u = xcalloc(1, sizeof(*u));

	u->images = images;
	u->space = space;
	u->cache_bits = FIRST_CACHE_BITS;
	u->cache = xcalloc(1UL << u->cache_bits, sizeof(*u->cache));
	return u;
}

void unwinder_free(struct unwinder *u)
{
	for (size_t i = 0; i < ARRAY_SIZE(u->trails); i++)
		vec_free(&u->trails[i].steps);
	vec_free(&u->walked);
	free(u->cache);
	free(u);
}

static struct site *cache_slot(const struct unwinder *u, uint64_t key)
{
	return &u->cache[key * 0x9e3779b97f4a7c15 >> (64 - u->cache_bits)];
}

static void grow_cache(struct unwinder *u)
{
	size_t count = 1UL << u->cache_bits++;
	auto_free struct site *old = u->cache;

	u->cache = xcalloc(2 * count, sizeof(*u->cache));
	u->evictions = 0;
	for (size_t i = 0; i < count; i++) {
		if (old[i].epoch)
			*cache_slot(u, old[i].key) = old[i];
	}
}

static struct rule find_rule(struct space *space, const struct code *code, uint64_t address,
			     bool interrupted)
{
	uint8_t bytes[CODE_WINDOW];
	struct cursor next = cursor_over(NULL, 0);
	struct method_part part;
	uint64_t within = address - !interrupted;

	if (code->kind == CODE_STUB)
		return (struct rule){ .kind = RULE_STUB };
	if (code->kind == CODE_MANAGED && space_method_part(space, code, within, &part)) {
		size_t len = interrupted ? MIN(sizeof(bytes), part.end - address) : 0;
		if (len && space_read_code(space, code, address, bytes, len))
			next = cursor_over(bytes, len);
		return rule_from_unwind_codes(&part, address, next);
	}
	if (code->kind != CODE_NATIVE)
		return (struct rule){ .kind = RULE_NONE };
	struct rule rule = rule_from_cfi(code->image.elf, within - code->bias);
	/* Inside sigreturn itself, the thread stands just after those instructions. */
	for (int back = 0; rule.kind == RULE_NONE && back <= (interrupted ? 9 : 0); back++) {
		if (space_read_code(space, code, address - back, bytes, 9) &&
		    is_signal_return(cursor_over(bytes, 9)))
			rule.kind = RULE_SIGNAL;
	}
	return rule.kind == RULE_NONE ?
		       rule_from_path_to_return(code->image.elf, address - code->bias) :
		       rule;
}

struct site *walk_site(struct walk *walk, uint64_t address, bool interrupted)
{
	struct unwinder *u = walk->unwinder;
	uint64_t key = address ^ (interrupted ? INTERRUPTED : 0), epoch = space_epoch(u->space) + 1;
	struct site *site = cache_slot(u, key);

	if (site->key == key && site->epoch == epoch && site->since <= walk->time &&
	    (walk->final || !site->provisional))
		return site;
	/* A call may be a function's last instruction, so its return address lies in the next one.
	 */
	struct code code = space_look_up(u->space, address - !interrupted, walk->time, walk->final);
	if (!code.settled) {
		walk->unsettled = true;
		return NULL;
	}
	if (!code.lasting)
		site = &u->uncached;
	else
		u->evictions += site->epoch && site->key != key;
	*site = (struct site){ key,
			       epoch,
			       code.since,
			       code.frame,
			       .kind = code.kind,
			       .provisional = code.provisional,
			       .lasting = code.lasting,
			       .follows_call = -1 };
	if (IS_X86_64)
		site->rule = find_rule(u->space, &code, address, interrupted);
	return site;
}

bool walk_follows_call(struct walk *walk, uint64_t address)
{
	uint8_t before[CALL_WINDOW];

	/* Most words on a stack are not code, and no later report will make them so. */
	if (!space_is_mapped(walk->space, address - 1, walk->time))
		return false;
	struct site *site = walk_site(walk, address, false);
	if (site && site->follows_call < 0) {
		struct code code = space_look_up(walk->space, address - 1, walk->time, true);
		site->follows_call =
			(int8_t)(space_read_code(walk->space, &code, address - sizeof(before),
						 before, sizeof(before)) &&
				 ends_with_call(before));
	}
	return site && site->follows_call;
}

bool walk_add(struct walk *walk, const struct frame *frame)
{
	if (walk->out->len >= MAX_STACK_DEPTH - 1)
		return false;
	vec_push(walk->out, frame);
	return true;
}

void walk_learn_root(struct walk *walk, uint64_t address, size_t from_end)
{
	struct root_tail *tail = &walk->unwinder->roots[from_end - 1];

	if (tail->address == address || walk->out->len <= from_end)
		return;
	const struct frame **frames = vec_last(walk->out) - from_end;
	/* The main thread's root is in the program, and any other thread's in libc. */
	if (!text_starts(frames[0]->module->name, "libc.so") ||
	    frames[1]->module != frames[0]->module ||
	    (from_end == 2 && frames[2]->module == frames[0]->module))
		return;
	tail->address = address;
	memcpy(tail->frames, frames + 1, from_end * sizeof(*frames));
}

bool walk_add_root(struct walk *walk, uint64_t address)
{
	for (size_t len = 1; len <= ARRAY_SIZE(walk->unwinder->roots); len++) {
		const struct root_tail *tail = &walk->unwinder->roots[len - 1];
		if (tail->address == address)
			return walk_add(walk, tail->frames[0]) &&
			       (len == 1 || walk_add(walk, tail->frames[1]));
	}
	return false;
}

static bool writes_tracepoint(const struct frame *frame)
{
	return frame->name && (text_starts(frame->name, "perf_trace_") ||
			       text_starts(frame->name, "__traceiter_") ||
			       text_starts(frame->name, "perf_syscall_"));
}

static void add_kernel_frames(struct walk *walk)
{
	struct images *images = walk->unwinder->images;
	const struct address_list *chain = &walk->stack->kernel;
	bool at_top = true;

	for (uint32_t i = 0; i < chain->len; i++) {
		const struct frame *frame =
			kallsyms_frame(&images->kernel, images->frames, chain->at[i] - (i > 0));
		at_top &= writes_tracepoint(frame);
		if (!at_top)
			walk_add(walk, frame);
	}
}

static struct walk begin(struct unwinder *u, uint64_t time, bool final, frame_list *out)
{
	if (u->cache_bits < MOST_CACHE_BITS && u->evictions > 1UL << u->cache_bits >> 2)
		grow_cache(u);
	return (struct walk){ .unwinder = u,
			      .space = u->space,
			      .frames = u->images->frames,
			      .time = time,
			      .final = final,
			      .out = out };
}

static struct trail *choose_trail(struct unwinder *u, uint64_t sp, uint64_t time)
{
	struct trail *trail =
		&u->trails[(sp >> STACK_SHIFT) * 0x9e3779b97f4a7c15 >> (64 - TRAIL_BITS)];
	uint64_t epoch = space_epoch(u->space);

	if (trail->epoch != epoch || trail->since > time)
		trail->steps.len = trail->since = 0;
	trail->epoch = epoch;
	trail->usable = trail->steps.len;
	u->walked.len = 0;
	return trail;
}

bool unwind_stack(struct unwinder *u, const struct raw_stack *stack, uint64_t time, bool final,
		  frame_list *out)
{
	struct walk walk = begin(u, time, final, out);
	bool rooted =
		!stack->user.len; /* a thread that is exiting has only its kernel stack left */

	walk.stack = stack;
	walk.walked = &u->walked;
	walk.trail = choose_trail(u, stack->sp, time);
	add_kernel_frames(&walk);
	if (stack->has_registers)
		rooted = IS_X86_64 ? walk_x86_64(&walk) : walk_arm64(&walk);
	if (!rooted || !out->len) {
		out->len -= out->len && *vec_last(out) == walk.frames->gap;
		vec_push(out, walk.frames->cut);
	}
	return !walk.unsettled;
}

void unwind_name_addresses(struct unwinder *u, struct address_list addresses, uint64_t time,
			   frame_list *out)
{
	struct walk walk = begin(u, time, true, out);

	for (uint32_t i = 0; i < addresses.len; i++) {
		const struct site *site = walk_site(&walk, addresses.at[i], false);
		if (site)
			walk_add(&walk, site->frame);
	}
}
