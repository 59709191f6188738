/*
 * On arm64 every function that makes a call keeps a frame record, in managed code and in glibc too,
 * so the kernel's chain misses only the caller of a leaf. That one is still in the link register.
 */
#include "unwind/walk.h"

/* Return addresses may be signed in their upper bits. */
#define ADDRESS_MASK ((1UL << 48) - 1)

/* Once a function has made a call, the link register points back into the function itself. */
static bool add_leaf_caller(struct walk *walk, const struct frame *leaf)
{
	const struct raw_stack *stack = walk->stack;
	uint64_t link = stack->link & ADDRESS_MASK;

	if ((stack->user.len > 1 && link == (stack->user.at[1] & ADDRESS_MASK)) ||
	    !space_is_mapped(walk->space, link - 1, walk->time))
		return true;
	const struct site *site = walk_site(walk, link, false);
	return site && (site->frame == leaf || walk_add(walk, site->frame));
}

bool walk_arm64(struct walk *walk)
{
	const struct raw_stack *stack = walk->stack;
	const struct site *site = walk_site(walk, stack->ip, true);
	uint64_t fp = stack->fp, address, last = 0;

	if (!site || !walk_add(walk, site->frame) || stack->only_ip_and_sp ||
	    !add_leaf_caller(walk, site->frame))
		return false;
	/* The kernel's chain is short, and the copy is too. Follow whichever still goes on. */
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
	if (!last || walk->unsettled)
		return false;
	struct code code = space_look_up(walk->space, last - 1, walk->time, true);
	return code.image.elf && cfi_is_outermost(code.image.elf, code.image.address);
}
