#include "unwind/unwind.h"

#include "base/log.h"
#include "base/text.h"
#include "unwind/walk.h"

/* Each thread has its own stack, so sp shifted by this much usually identifies the thread. */
#define STACK_SHIFT 20
/* This is about how many bytes of a stack change from one sample of a thread to the next. */
#define PREFETCHED_STACK 1536
#define PREFETCHED_SITES 10

struct unwinder *unwinder_new(struct images *images, struct address_space *space)
{
	struct unwinder *u = xcalloc(1, sizeof(*u));

	u->images = images;
	u->space = space;
	rule_cache_init(&u->rules, space);
	return u;
}

void unwinder_free(struct unwinder *u)
{
	for (size_t i = 0; i < ARRAY_SIZE(u->stack_caches); i++)
		vec_free(&u->stack_caches[i].steps);
	vec_free(&u->walked);
	vec_free(&u->outer);
	rule_cache_deinit(&u->rules);
	free(u);
}

static bool writes_tracepoint(const struct location *frame)
{
	return frame->function->name && (text_starts(frame->function->name, "perf_trace_") ||
					 text_starts(frame->function->name, "__traceiter_") ||
					 text_starts(frame->function->name, "perf_syscall_") ||
					 text_starts(frame->function->name, "bpf_") ||
					 text_starts(frame->function->name, "__bpf_"));
}

static void add_kernel_frames(struct walk *walk)
{
	struct images *images = walk->unwinder->images;
	const struct address_list *chain = &walk->stack->kernel;
	bool at_top = true;

	for (uint32_t i = 0; i < chain->len; i++) {
		const struct location *frame =
			kallsyms_frame(&images->kernel, images->frames, chain->at[i] - (i > 0));
		at_top &= writes_tracepoint(frame);
		if (!at_top)
			walk_add(walk, frame);
	}
}

static struct walk begin(struct unwinder *u, uint64_t time, bool final, location_list *out)
{
	rule_cache_prepare(&u->rules);
	return (struct walk){ .unwinder = u,
			      .space = u->space,
			      .frames = u->images->frames,
			      .time = time,
			      .final = final,
			      .out = out };
}

static struct stack_cache *stack_cache_at(struct unwinder *u, uint64_t sp)
{
	return &u->stack_caches[hash_to_bits(sp >> STACK_SHIFT, STACK_CACHE_BITS)];
}

static struct stack_cache *choose_stack_cache(struct unwinder *u, uint64_t sp, uint64_t time)
{
	struct stack_cache *stack_cache = stack_cache_at(u, sp);
	uint64_t epoch = address_space_epoch(u->space);

	if (stack_cache->epoch != epoch || stack_cache->since > time)
		stack_cache->steps.len = stack_cache->since = 0;
	stack_cache->epoch = epoch;
	stack_cache->usable = stack_cache->steps.len;
	u->walked.len = 0;
	return stack_cache;
}

static void log_cut(const struct raw_stack *stack, const location_list *frames)
{
	auto_free char *last = frames->len ? function_label((*vec_last(frames))->function) : NULL;

	log_write(DEBUG_UNWIND,
		  "cut after %zu frames, at %s; ip 0x%lx, sp 0x%lx, a copy of %zu bytes, a chain "
		  "of %u",
		  frames->len, last ?: "the start", stack->ip, stack->sp, stack->copy.len,
		  stack->user.len);
}

static bool run_walk(struct walk *walk, const struct raw_stack *stack)
{
	location_list *out = walk->out;
	bool rooted = !stack->user.len; /* a thread that is exiting has only its kernel stack */

	walk->stack = stack;
	walk->walked = &walk->unwinder->walked;
	walk->stack_cache = choose_stack_cache(walk->unwinder, stack->sp, walk->time);
	if (!walk->deferred)
		stack_cache_prefetch(walk->stack_cache, stack);
	add_kernel_frames(walk);
	if (stack->has_registers)
		rooted = IS_X86_64 ? walk_x86_64(walk) : walk_arm64(walk);
	if (!rooted || !out->len) {
		out->len -= out->len && *vec_last(out) == walk->frames->gap;
		if (log_is_on(DEBUG_UNWIND) && !walk->unresolved)
			log_cut(stack, out);
		vec_push(out, walk->frames->cut);
	}
	return !walk->unresolved;
}

bool unwind_stack(struct unwinder *u, const struct raw_stack *stack, uint64_t time,
		  location_list *out)
{
	struct walk walk = begin(u, time, false, out);

	return run_walk(&walk, stack);
}

/*
 * Unresolved code is mostly near the leaf, and the frame-pointer chain leads past it to cached
 * frames.
 */
struct deferred_stack unwind_defer(struct unwinder *u, const struct raw_stack *stack, uint64_t time)
{
	struct stack_cache *stack_cache = choose_stack_cache(u, stack->sp, time);
	struct deferred_stack deferred = { .raw = *stack };

	if (!stack_cache_meets_chain(stack_cache, stack))
		return deferred;
	u->outer.len = 0;
	stack_cache_put_frames(stack_cache, &u->outer);
	deferred.outer = stack_of(&u->outer);
	deferred.outer_ip = stack_cache->steps.at[stack_cache->usable - 1].ip;
	deferred.outer_sp = stack_cache->steps.at[stack_cache->usable - 1].sp;
	deferred.raw.copy.len = deferred.outer_sp - stack->sp;
	return deferred;
}

void unwind_resume(struct unwinder *u, const struct deferred_stack *deferred, uint64_t time,
		   location_list *out)
{
	struct walk walk = begin(u, time, true, out);

	walk.deferred = deferred;
	run_walk(&walk, &deferred->raw);
}

void unwind_prefetch(struct unwinder *u, const struct raw_stack *stack)
{
	rule_cache_prefetch(&u->rules, stack->ip, true);
	prefetch_bytes(stack->copy.data, MIN(stack->copy.len, PREFETCHED_STACK));
	for (uint32_t i = 1; i < MIN(stack->user.len, PREFETCHED_SITES); i++)
		rule_cache_prefetch(&u->rules, stack->user.at[i], false);
}

void unwind_name_addresses(struct unwinder *u, struct address_list addresses, uint64_t time,
			   location_list *out)
{
	struct walk walk = begin(u, time, true, out);

	for (uint32_t i = 0; i < addresses.len; i++) {
		const struct site *site = walk_site(&walk, addresses.at[i], false);
		if (site)
			walk_add(&walk, site->frame);
	}
}
