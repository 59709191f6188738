/*
 * Rules for managed code. On Linux too, the runtime describes each prologue with Windows x64 unwind
 * codes, for jitted and ReadyToRun code alike. They cover funclets, and for a method entered by
 * on-stack replacement they include the frame of the method that it replaced.
 */
#include "unwind/rule.h"

enum operation {
	PUSH,
	ALLOCATE_LARGE,
	ALLOCATE_SMALL,
	SET_FRAME,
	SAVE,
	SAVE_FAR,
	SAVE_VECTOR = 8,
	SAVE_VECTOR_FAR,
	SET_FRAME_FAR = 11, /* the runtime's own addition */
};

/* Register numbers as in instructions. */
enum { RBX = 3, RBP = 5 };

/* The offsets count up from the frame's lowest address. finish() makes them relative to the CFA. */
struct layout {
	int64_t size, rbp, rbx;
};

#define NOT_SAVED INT64_MIN

static void pop(struct layout *layout, unsigned reg)
{
	if (reg == RBP)
		layout->rbp = layout->size;
	else if (reg == RBX)
		layout->rbx = layout->size;
	layout->size += 8;
}

static struct rule finish(const struct layout *layout, uint8_t base)
{
	int64_t cfa = layout->size + 8;

	return (struct rule){
		.kind = cfa > INT32_MAX ? RULE_NONE : RULE_STEP,
		.base = base,
		.offset = (int32_t)cfa,
		.return_address = -8,
		.rbp = layout->rbp == NOT_SAVED ? 0 : (int32_t)(layout->rbp - cfa),
		.rbx = layout->rbx == NOT_SAVED ? 0 : (int32_t)(layout->rbx - cfa),
	};
}

/*
 * Returns true if the instruction at `c` is a return, or the jump of a tail call. An indirect tail
 * call differs from a jump through a table by its REX.W prefix.
 */
static bool leaves_method(const struct method_part *part, uint64_t address, struct cursor *c)
{
	uint8_t opcode = cursor_u8(c);

	if (opcode == 0xe9) {
		uint64_t target = address + 5 + (int32_t)cursor_u32(c);
		/* Funclets return, and jump only within their method. */
		return !part->is_funclet && (target <= part->start || target >= part->end);
	}
	bool wide = (opcode & 0xf8) == 0x48;
	if (wide)
		opcode = cursor_u8(c);
	uint8_t operand = cursor_u8(c);
	return opcode == 0xc3 ||
	       (opcode == 0xff && (operand == 0x25 || (wide && (operand & 0x38) == 0x20)));
}

/*
 * Returns true if `address` is in an epilogue, and adds the remaining pops to `layout`. Unwind
 * codes do not describe epilogues. The frame is whole until rsp is adjusted, and after that come
 * only pops and the instruction that leaves. The JIT pops nowhere else.
 */
static bool read_epilogue(const struct method_part *part, uint64_t address, struct cursor c,
			  struct layout *layout)
{
	for (;;) {
		struct cursor at = c;
		uint8_t opcode = cursor_u8(&c);
		bool extended = opcode == 0x41;
		if (extended)
			opcode = cursor_u8(&c);
		if ((opcode & 0xf8) != 0x58)
			return layout->size || leaves_method(part, address, &at);
		pop(layout, (opcode & 7) + (extended ? 8 : 0));
	}
}

struct rule rule_from_unwind_codes(const struct method_part *part, uint64_t address,
				   struct cursor next)
{
	struct layout layout = { 0, NOT_SAVED, NOT_SAVED };
	struct cursor c = cursor_over(part->unwind, sizeof(part->unwind));
	uint8_t version = cursor_u8(&c) & 7, prologue_size = cursor_u8(&c), slots = cursor_u8(&c);
	uint8_t frame = cursor_u8(&c), base = DWARF_RSP;
	struct cursor codes = cursor_split(&c, 2UL * slots);
	uint64_t reached = address - part->start;
	bool replaces_frame = false;

	if (reached >= prologue_size && read_epilogue(part, address, next, &layout))
		return finish(&layout, DWARF_RSP);
	/* The codes are listed from the last instruction of the prologue to the first. */
	while (cursor_left(&codes)) {
		uint8_t end = cursor_u8(&codes), byte = cursor_u8(&codes), argument = byte >> 4;
		enum operation operation = byte & 0xf;
		uint32_t operand = 0;
		if (operation == SAVE_FAR || operation == SAVE_VECTOR_FAR ||
		    operation == SET_FRAME_FAR || (operation == ALLOCATE_LARGE && argument))
			operand = cursor_u32(&codes);
		else if (operation == SAVE || operation == SAVE_VECTOR ||
			 operation == ALLOCATE_LARGE)
			operand = 8U * cursor_u16(&codes);
		else if (operation > SET_FRAME)
			codes.failed = true;
		if (end > reached)
			continue;
		replaces_frame |= !end;
		if (operation == PUSH) {
			pop(&layout, argument);
		} else if (operation == ALLOCATE_LARGE || operation == ALLOCATE_SMALL) {
			layout.size += operation == ALLOCATE_LARGE ? operand : 8U * (argument + 1);
		} else if (operation == SET_FRAME || operation == SET_FRAME_FAR) {
			/* rsp moves in this method, as with stackalloc. */
			base = DWARF_RBP;
			layout.size =
				-16 * (int64_t)(operation == SET_FRAME ? frame >> 4 : operand);
			codes.failed |= (frame & 0xf) != RBP;
		}
	}
	if (codes.failed || version != 1)
		return (struct rule){ .kind = RULE_NONE };
	struct rule rule = finish(&layout, base);
	rule.keeps_frame =
		rule.rbp == -16 && !part->is_funclet && !replaces_frame && reached >= prologue_size;
	return rule;
}
