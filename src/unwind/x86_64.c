#include "unwind/walk.h"

/* A stub pushes a register or two at most, so its return address is within this many words. */
#define STUB_SEARCH_WORDS 4
#define LARGEST_FRAME (16 * MIB)

/* Offsets in a ucontext_t, which is what rsp points to on the return from a signal handler. */
enum { CONTEXT_RBP = 120, CONTEXT_RBX = 128, CONTEXT_RSP = 160, CONTEXT_RIP = 168 };

struct registers {
	uint64_t ip, sp, rbp, rbx;
	bool interrupted; /* `ip` is the next instruction to run, not a return address */
};

static bool step_by_rule(const struct walk *walk, const struct rule *rule, struct registers *r)
{
	struct registers caller = { .rbp = r->rbp, .rbx = r->rbx };
	uint64_t cfa;

	if (rule->base == DWARF_RSP)
		cfa = r->sp;
	else if (rule->base == DWARF_RBP)
		cfa = r->rbp;
	else if (rule->base == DWARF_RBX)
		cfa = r->rbx;
	else if (r->sp == walk->stack->sp)
		cfa = walk->stack->general[rule->base];
	else
		return false;
	cfa += rule->offset;
	if (rule->indirect && !walk_read(walk, cfa, &cfa))
		return false;
	caller.sp = cfa += rule->addend;
	if (cfa <= r->sp || !walk_read(walk, cfa + rule->return_address, &caller.ip))
		return false;
	/* In an epilogue, a register that was saved below rsp has been restored already. */
	if (rule->rbp_at_rbp && r->rbp >= r->sp)
		walk_read(walk, r->rbp, &caller.rbp);
	else if (rule->rbp && cfa + rule->rbp >= r->sp)
		walk_read(walk, cfa + rule->rbp, &caller.rbp);
	if (rule->rbx && cfa + rule->rbx >= r->sp)
		walk_read(walk, cfa + rule->rbx, &caller.rbx);
	*r = caller;
	return true;
}

static bool step_over_signal(const struct walk *walk, struct registers *r)
{
	struct registers resumed = { .interrupted = true };

	if (!walk_read(walk, r->sp + CONTEXT_RBP, &resumed.rbp) ||
	    !walk_read(walk, r->sp + CONTEXT_RBX, &resumed.rbx) ||
	    !walk_read(walk, r->sp + CONTEXT_RSP, &resumed.sp) ||
	    !walk_read(walk, r->sp + CONTEXT_RIP, &resumed.ip) || resumed.sp == r->sp)
		return false;
	*r = resumed;
	return true;
}

static bool is_return_address(struct walk *walk, uint64_t address)
{
	if (walk_follows_call(walk, address))
		return true;
	const struct site *site = address_space_is_mapped(walk->space, address, walk->time) ?
					  walk_site(walk, address, false) :
					  NULL;
	return site && site->rule.kind == RULE_SIGNAL;
}

static bool step_by_search(struct walk *walk, unsigned words, struct registers *r)
{
	uint64_t word;

	for (uint64_t at = r->sp; at < r->sp + 8UL * words && walk_read(walk, at, &word); at += 8) {
		if (walk_follows_call(walk, word)) {
			*r = (struct registers){
				.ip = word, .sp = at + 8, .rbp = r->rbp, .rbx = r->rbx
			};
			return true;
		}
	}
	return false;
}

static bool step_by_frame_pointer(struct walk *walk, struct registers *r)
{
	struct registers caller = { .sp = r->rbp + 16, .rbx = r->rbx };

	if (r->rbp - r->sp > LARGEST_FRAME || !walk_read(walk, r->rbp, &caller.rbp) ||
	    !walk_read(walk, r->rbp + 8, &caller.ip) || !walk_follows_call(walk, caller.ip))
		return false;
	*r = caller;
	return true;
}

/* Computes rbp from the function's own prologue, for when it is unknown and no callee saved it. */
static void recover_rbp(struct walk *walk, const struct site *site, struct registers *r)
{
	struct code code =
		address_space_look_up(walk->space, r->ip - !r->interrupted, walk->time, true);
	uint8_t bytes[32];
	uint64_t caller;

	if (!code.image.elf ||
	    !elf_file_read(code.image.elf, site->frame->function->offset, bytes, sizeof(bytes)))
		return;
	int64_t depth = prologue_depth(cursor_over(bytes, sizeof(bytes)));
	if (depth >= 0 && walk_read(walk, r->sp + depth + 8, &caller) &&
	    walk_follows_call(walk, caller))
		r->rbp = r->sp + depth;
}

/* Adds [gap], unless the last frame is wholly unknown, which already shows that. */
static void mark_gap(struct walk *walk)
{
	const struct location *last = *vec_last(walk->out);

	if (last->function->name || last->function->offset)
		walk_add(walk, walk->frames->gap);
}

/*
 * Returns false if the function may have broken the frame-pointer chain. A native function that
 * saves rbp without keeping a frame has put it to another use. The runtime's assembly thunks are
 * the exception: they save every register, for its own stack walks.
 */
static bool preserves_chain(const struct site *site)
{
	return site->rule.keeps_frame || !site->rule.rbp ||
	       site->frame->function->kind != MODULE_NATIVE;
}

/*
 * Continues with the kernel's frame-pointer chain once the copy has run out, if that chain passes
 * through `rbp`. The chain lacks the callers of frameless functions, so those become gaps. Returns
 * true if it reaches the thread's root.
 */
static bool splice_chain(struct walk *walk, uint64_t rbp, bool keeps_frame)
{
	const struct address_list *chain = &walk->stack->user;
	uint32_t next = 1;

	for (uint64_t link = walk->stack->fp; link != rbp; next++) {
		if (next >= chain->len || !walk_read(walk, link, &link))
			return false;
	}
	for (; next < chain->len && walk_follows_call(walk, chain->at[next]); next++) {
		if (!keeps_frame)
			mark_gap(walk);
		const struct site *site = walk_site(walk, chain->at[next], false);
		if (!site || !walk_add(walk, site->frame))
			return false;
		if (site->rule.kind == RULE_ROOT || walk_add_root(walk, chain->at[next]))
			return true;
		keeps_frame = site->rule.keeps_frame;
		if (!preserves_chain(site))
			return false;
	}
	return false;
}

static bool join_stack_cache(struct walk *walk, const struct registers *r)
{
	struct stack_cache *stack_cache = walk->stack_cache;
	location_list *out = walk->out;

	if (r->interrupted ||
	    !stack_cache_joins(stack_cache, walk->stack,
			       &(struct cached_frame){ .ip = r->ip, .sp = r->sp, .rbp = r->rbp }) ||
	    out->len + stack_cache->usable >= MAX_STACK_DEPTH)
		return false;
	stack_cache_put_frames(stack_cache, out);
	stack_cache_extend(stack_cache, stack_cache->usable, walk->walked);
	return true;
}

static bool join_deferred(struct walk *walk, const struct registers *r)
{
	const struct deferred_stack *deferred = walk->deferred;

	if (!deferred || !deferred->outer.depth || r->interrupted || r->sp != deferred->outer_sp ||
	    r->ip != deferred->outer_ip ||
	    walk->out->len + deferred->outer.depth >= MAX_STACK_DEPTH)
		return false;
	for (uint32_t i = 0; i < deferred->outer.depth; i++)
		vec_push(walk->out, deferred->outer.frames[i]);
	return true;
}

/*
 * Adds a frame to those that will go into the stack cache. If it cannot be cached, this drops the
 * frames collected so far. Call it for each frame, with `caller` NULL if no rule found the caller.
 */
static void cache_frame(struct walk *walk, const struct site *site, const struct registers *r,
			const struct registers *caller)
{
	const struct rule *rule = &site->rule;
	struct cached_frame cached = {
		.ip = r->ip, .sp = r->sp, .rbp = r->rbp, .frame = site->frame
	};
	bool is_simple = rule->kind == RULE_ROOT;

	if (caller) {
		cached.rbp_slot = rule->rbp ? caller->sp + rule->rbp : 0;
		is_simple = (rule->base == DWARF_RSP || rule->base == DWARF_RBP) &&
			    !rule->indirect && !rule->rbp_at_rbp && rule->return_address == -8 &&
			    caller->sp - 8 >= r->sp &&
			    (!rule->rbp || (rule->rbp <= -8 && cached.rbp_slot >= r->sp));
	}
	if (is_simple && site->cacheable && !site->provisional && !r->interrupted) {
		vec_push(walk->walked, cached);
		walk->stack_cache->since = MAX(walk->stack_cache->since, site->since);
	} else {
		walk->walked->len = 0;
	}
}

bool walk_x86_64(struct walk *walk)
{
	const struct raw_stack *stack = walk->stack;
	struct registers r = { .ip = stack->ip,
			       .sp = stack->sp,
			       .rbp = stack->fp,
			       .rbx = stack->general[DWARF_RBX],
			       .interrupted = true };
	uint64_t earlier[2] = { 0 }; /* the addresses of the last two frames */

	for (bool first = true;; first = false) {
		if (join_deferred(walk, &r) || join_stack_cache(walk, &r))
			return true;
		const struct site *found = walk_site(walk, r.ip, r.interrupted);
		if (!found || (found->kind == CODE_UNMAPPED && !first) ||
		    !walk_add(walk, found->frame))
			return false;
		const struct site site = *found;
		if (stack->only_ip_and_sp && !r.rbp && site.rule.keeps_frame)
			recover_rbp(walk, &site, &r);
		struct registers before = r;
		bool stepped = false, needs_check = site.provisional || site.rule.inferred;
		if (site.rule.kind == RULE_ROOT) {
			walk_learn_root(walk, earlier[0], 1);
			walk_learn_root(walk, earlier[1], 2);
			cache_frame(walk, &site, &r, NULL);
			stack_cache_extend(walk->stack_cache, 0, walk->walked);
			return true;
		}
		earlier[1] = earlier[0];
		earlier[0] = r.ip;
		switch (site.rule.kind) {
		case RULE_SIGNAL:
			cache_frame(walk, &site, &r, NULL);
			if (!step_over_signal(walk, &r))
				return false;
			continue;
		case RULE_STEP:
			/*
			 * Check the result of an inferred rule, or of a provisional one: its method
			 * may have been replaced before its code was read.
			 */
			stepped = step_by_rule(walk, &site.rule, &r) &&
				  (!needs_check || is_return_address(walk, r.ip));
			if (!stepped && !needs_check)
				return walk_add_root(walk, r.ip) ||
				       (preserves_chain(&site) &&
					splice_chain(walk, r.rbp, site.rule.keeps_frame));
			break;
		default:
			stepped = r.interrupted &&
				  step_by_search(
					  walk, site.rule.kind == RULE_STUB ? STUB_SEARCH_WORDS : 1,
					  &r);
		}
		cache_frame(walk, &site, &before,
			    stepped && site.rule.kind == RULE_STEP ? &r : NULL);
		if (stepped)
			continue;
		r = before;
		if (!step_by_frame_pointer(walk, &r))
			return splice_chain(walk, r.rbp, false);
		mark_gap(walk);
	}
}
