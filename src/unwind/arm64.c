/*
 * On arm64 every function that makes a call keeps a frame record, in managed code and in glibc too,
 * so the kernel's chain misses only the caller of a leaf. That one is still in the link register.
 */
#include "unwind/walk.h"

/* Return addresses may be signed in their upper bits. */
#define ADDRESS_MASK ((1UL << 48) - 1)
#define BL 0x94000000
#define BL_MASK 0xfc000000
#define BLR 0xd63f0000
#define BLR_MASK 0xfffffc1f

/*
 * Adds the caller that the link register points to, unless the chain has it already. Once a
 * function has made a call, the register points back into the function itself, and is ignored.
 * Returns false if the walk has to stop.
 */
static bool add_leaf_caller(struct walk *walk, const struct location *leaf)
{
	const struct raw_stack *stack = walk->stack;
	uint64_t link = stack->link & ADDRESS_MASK;

	if ((stack->user.len > 1 && link == (stack->user.at[1] & ADDRESS_MASK)) ||
	    !address_space_is_mapped(walk->space, link - 1, walk->time))
		return true;
	const struct site *site = walk_site(walk, link, false);
	return site && (site->frame->function == leaf->function || walk_add(walk, site->frame));
}

bool ends_with_arm64_call(const uint8_t before[CALL_WINDOW])
{
	uint32_t last;

	memcpy(&last, before + CALL_WINDOW - sizeof(last), sizeof(last));
	return (last & BL_MASK) == BL || (last & BLR_MASK) == BLR;
}

/*
 * Returns the address of a waiting thread's innermost frame record, or 0. /proc gives neither the
 * frame pointer nor the link register. A leaf has no record, so its caller is unknown and becomes a
 * gap; but gcc puts the caller's record right at the caller's sp, so the walk can go on.
 */
static uint64_t find_first_record(struct walk *walk)
{
	const struct raw_stack *stack = walk->stack;
	struct code code = address_space_look_up(walk->space, stack->ip, walk->time, true);
	struct arm64_frame frame;
	uint64_t next, address;

	if (!code.image.elf || !cfi_arm64_frame(code.image.elf, code.image.address, &frame))
		return 0;
	uint64_t record = stack->sp + frame.offset;
	if (!walk_read(walk, record, &next) || !walk_read(walk, record + 8, &address) ||
	    next <= record || !walk_follows_call(walk, address & ADDRESS_MASK))
		return 0;
	return frame.has_record || walk_add(walk, walk->frames->gap) ? record : 0;
}

/* Returns true if the last frame added, whose return address is `address`, is the thread's root. */
static bool is_root(struct walk *walk, uint64_t address)
{
	const char *callee = (*(vec_last(walk->out) - 1))->function->name;
	struct code code = address_space_look_up(walk->space, address - 1, walk->time, true);

	/*
	 * An older _start has no call frame information, so it is also recognised by its callee and
	 * by its name. The callee is needed for stripped programs, where _start has no name.
	 */
	return (callee && strcmp(callee, "__libc_start_main") == 0) ||
	       function_is_entry((*vec_last(walk->out))->function) ||
	       (code.image.elf && cfi_is_outermost(code.image.elf, code.image.address));
}

bool walk_arm64(struct walk *walk)
{
	const struct raw_stack *stack = walk->stack;
	const struct site *site = walk_site(walk, stack->ip, true);
	uint64_t fp = stack->fp, address, last = 0;

	if (!site || !walk_add(walk, site->frame))
		return false;
	if (stack->only_ip_and_sp)
		fp = find_first_record(walk);
	else if (!add_leaf_caller(walk, site->frame))
		return false;
	/* Both the kernel's chain and the copy are limited. Follow whichever goes further. */
	for (uint32_t next = 1; fp || next < stack->user.len; next++) {
		uint64_t record = fp;
		bool copied =
			fp && walk_read(walk, record + 8, &address) && walk_read(walk, record, &fp);
		if (copied && !fp && !address)
			return true;
		if (!copied && next >= stack->user.len)
			break;
		if (!copied) {
			address = stack->user.at[next];
			fp = 0;
		}
		site = address & ADDRESS_MASK ? walk_site(walk, address & ADDRESS_MASK, false) :
						NULL;
		if (!site || site->kind == CODE_UNMAPPED || !walk_add(walk, site->frame))
			break;
		last = address & ADDRESS_MASK;
		if (copied && !fp)
			return true; /* the thread's first function clears the frame pointer */
	}
	return last && !walk->unresolved && is_root(walk, last);
}
