#include "base/text.h"
#include "unwind/walk.h"

#define TRAIL_BITS 6
/* Threads have stacks of their own, so an address in such units mostly tells one from another. */
#define STACK_SHIFT 20
/* About what changes from one sample of a thread to the next. */
#define PREFETCHED_STACK 1536
#define PREFETCHED_SITES 10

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
	frame_list outer;
	struct sites sites;
};

struct unwinder *unwinder_new(struct images *images, struct space *space)
{
	struct unwinder *u = xcalloc(1, sizeof(*u));

	u->images = images;
	u->space = space;
	sites_init(&u->sites, space);
	return u;
}

void unwinder_free(struct unwinder *u)
{
	for (size_t i = 0; i < ARRAY_SIZE(u->trails); i++)
		vec_free(&u->trails[i].steps);
	vec_free(&u->walked);
	vec_free(&u->outer);
	sites_deinit(&u->sites);
	free(u);
}

struct site *walk_site(struct walk *walk, uint64_t address, bool interrupted)
{
	struct site *site =
		sites_find(&walk->unwinder->sites, address, interrupted, walk->time, walk->final);

	walk->unsettled |= !site;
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
				 (IS_X86_64 ? ends_with_call(before) :
					      ends_with_arm64_call(before)));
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
	sites_prepare(&u->sites);
	return (struct walk){ .unwinder = u,
			      .space = u->space,
			      .frames = u->images->frames,
			      .time = time,
			      .final = final,
			      .out = out };
}

static struct trail *trail_at(struct unwinder *u, uint64_t sp)
{
	return &u->trails[hash_to_bits(sp >> STACK_SHIFT, TRAIL_BITS)];
}

static struct trail *choose_trail(struct unwinder *u, uint64_t sp, uint64_t time)
{
	struct trail *trail = trail_at(u, sp);
	uint64_t epoch = space_epoch(u->space);

	if (trail->epoch != epoch || trail->since > time)
		trail->steps.len = trail->since = 0;
	trail->epoch = epoch;
	trail->usable = trail->steps.len;
	u->walked.len = 0;
	return trail;
}

static bool follow(struct walk *walk, const struct raw_stack *stack)
{
	frame_list *out = walk->out;
	bool rooted = !stack->user.len; /* a thread that is exiting has only its kernel stack */

	walk->stack = stack;
	walk->walked = &walk->unwinder->walked;
	walk->trail = choose_trail(walk->unwinder, stack->sp, walk->time);
	if (!walk->shelved)
		trail_prefetch(walk->trail, stack);
	add_kernel_frames(walk);
	if (stack->has_registers)
		rooted = IS_X86_64 ? walk_x86_64(walk) : walk_arm64(walk);
	if (!rooted || !out->len) {
		out->len -= out->len && *vec_last(out) == walk->frames->gap;
		vec_push(out, walk->frames->cut);
	}
	return !walk->unsettled;
}

bool unwind_stack(struct unwinder *u, const struct raw_stack *stack, uint64_t time, frame_list *out)
{
	struct walk walk = begin(u, time, false, out);

	return follow(&walk, stack);
}

/* New code is mostly near the leaf, and the chain leads past it to frames that we have seen. */
struct shelved_stack unwind_shelve(struct unwinder *u, const struct raw_stack *stack, uint64_t time)
{
	struct trail *trail = choose_trail(u, stack->sp, time);
	struct shelved_stack shelved = { .raw = *stack };

	if (!trail_meets_chain(trail, stack))
		return shelved;
	u->outer.len = 0;
	trail_put_frames(trail, &u->outer);
	shelved.outer = stack_of(&u->outer);
	shelved.outer_ip = trail->steps.at[trail->usable - 1].ip;
	shelved.outer_sp = trail->steps.at[trail->usable - 1].sp;
	shelved.raw.copy.len = shelved.outer_sp - stack->sp;
	return shelved;
}

void unwind_resume(struct unwinder *u, const struct shelved_stack *shelved, uint64_t time,
		   frame_list *out)
{
	struct walk walk = begin(u, time, true, out);

	walk.shelved = shelved;
	follow(&walk, &shelved->raw);
}

void unwind_prefetch(struct unwinder *u, const struct raw_stack *stack)
{
	sites_prefetch(&u->sites, stack->ip, true);
	prefetch_bytes(stack->copy.data, MIN(stack->copy.len, PREFETCHED_STACK));
	for (uint32_t i = 1; i < MIN(stack->user.len, PREFETCHED_SITES); i++)
		sites_prefetch(&u->sites, stack->user.at[i], false);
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
