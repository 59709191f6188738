/*
 * Rules for native code that has no call frame information, which is all of musl.
 *
 * Every path from an instruction to a `ret` takes the same amount off the stack, and restores the
 * same registers. So follow any one path, and track the stack pointer along it.
 */
#include "unwind/rule.h"
#include "unwind/x86_decode.h"

#define MAX_STEPS 4000
#define MAX_BRANCHES 256
#define NOWHERE INT32_MIN

enum { RBX = 3, RSP = 4, RBP = 5 };

/* Where a callee-saved register is on the stack, as offsets from the path's base, or NOWHERE. */
struct saved {
	/* The slot from which the path pops the caller's value. */
	int32_t at;
	/* The slot to which the path itself pushed it, after a tail call or before the prologue. */
	int32_t pushed_at;
};

struct path {
	uint64_t address;
	uint8_t base; /* the DWARF register from whose present value `depth` counts */
	int32_t depth;
	struct saved rbp, rbx;
};

struct search {
	struct path paths[MAX_BRANCHES]; /* each branch target once, in the order of discovery */
	size_t count;
};

static bool decode_at(struct elf_file *elf, uint64_t address, struct instruction *ret)
{
	uint8_t bytes[LONGEST_INSTRUCTION];

	for (size_t len = sizeof(bytes); len; len--) {
		if (elf_file_read(elf, address, bytes, len))
			return instruction_decode(cursor_over(bytes, len), ret);
	}
	return false;
}

static bool is_one_of(struct elf_file *elf, uint64_t function, const char *names)
{
	uint64_t start = function;
	auto_free char *name = elf_file_symbol(elf, function, &start);
	auto_free char *word = xasprintf(" %s ", name ?: "");

	return start == function && strstr(names, word);
}

static void add_branch(struct search *search, struct path path, uint64_t target)
{
	for (size_t i = 0; i < search->count; i++) {
		if (search->paths[i].address == target)
			return;
	}
	path.address = target;
	if (search->count < MAX_BRANCHES)
		search->paths[search->count++] = path;
}

static void push_or_pop(struct path *path, const struct instruction *i)
{
	struct saved other = { 0 }, *saved = i->rm == RBP ? &path->rbp :
					     i->rm == RBX ? &path->rbx :
							    &other;

	if (i->opcode < 0x58) {
		path->depth -= 8;
		saved->pushed_at = path->depth;
		return;
	}
	if (saved->pushed_at != path->depth)
		saved->at = path->depth;
	saved->pushed_at = NOWHERE;
	path->depth += 8;
}

/*
 * Follows an instruction that sets rsp from rbp, such as `leave`. Returns false if the path has
 * already pushed or restored rbp, or restored rbx.
 */
static bool take_from_rbp(struct path *path, int32_t displacement)
{
	if (path->rbp.at != NOWHERE || path->rbp.pushed_at != NOWHERE || path->rbx.at != NOWHERE)
		return false;
	path->base = DWARF_RBP;
	path->depth = displacement;
	return true;
}

/* Applies an instruction to `path`. Returns false if it changes rsp in a way we cannot follow. */
static bool apply(struct path *path, const struct instruction *i)
{
	uint16_t op = i->opcode;
	bool to_rm = i->has_modrm && i->mode == 3 && i->rm == RSP,
	     to_reg = i->has_modrm && i->reg == RSP;

	if (op >= 0x50 && op <= 0x5f)
		push_or_pop(path, i);
	else if (op == 0x68 || op == 0x6a || op == 0x9c || (op == 0xff && i->reg == 6))
		path->depth -= 8;
	else if (op == 0x8f || op == 0x9d)
		path->depth += 8;
	else if (op == 0xc9 && take_from_rbp(path, 0))
		push_or_pop(path, &(struct instruction){ .opcode = 0x5d, .rm = RBP });
	else if ((op == 0x81 || op == 0x83) && to_rm && (i->reg == 0 || i->reg == 5))
		path->depth = (int32_t)(path->depth + (i->reg ? -i->immediate : i->immediate));
	else if (op == 0x8d && to_reg)
		return i->rm == RBP && i->mode && take_from_rbp(path, i->displacement);
	else if (op == 0x89 && to_rm)
		return i->reg == RBP && take_from_rbp(path, 0);
	else
		return op != 0xc9 && !(op == 0x8b && to_reg) &&
		       !(to_rm && (op == 0x01 || op == 0x29 || op == 0x81 || op == 0x83));
	return abs(path->depth / 2) < (int)MIB;
}

static struct rule rule_at_return(const struct path *path)
{
	int32_t cfa = path->depth + 8;

	return (struct rule){ .kind = cfa > 0 ? RULE_STEP : RULE_NONE,
			      .base = path->base,
			      .keeps_frame = path->base == DWARF_RBP,
			      .inferred = true,
			      .offset = cfa,
			      .return_address = -8,
			      .rbp = path->rbp.at == NOWHERE ? 0 : path->rbp.at - cfa,
			      .rbx = path->rbx.at == NOWHERE ? 0 : path->rbx.at - cfa };
}

/* Returns true if the path ends at `i`: a trap, an indirect jump, or a call that never returns. */
static bool is_dead_end(struct elf_file *elf, const struct instruction *i, uint64_t target)
{
	return i->opcode == 0xf4 || i->opcode == 0xcc || i->opcode == 0x0f0b ||
	       (i->opcode == 0xff && (i->reg == 4 || i->reg == 5)) ||
	       (i->opcode == 0xe8 &&
		is_one_of(elf, target,
			  " __stack_chk_fail __assert_fail abort exit _exit _Exit "
			  "longjmp _longjmp pthread_exit "));
}

/*
 * Returns true if the code at `address` passes a call's result to exit() or pthread_exit(). That
 * marks a root: musl runs a program as exit(main()), and a thread as pthread_exit(start()).
 */
static bool passes_result_to_exit(struct elf_file *elf, uint64_t address)
{
	struct instruction move, call;

	return decode_at(elf, address, &move) && move.opcode == 0x89 && move.mode == 3 &&
	       move.reg == 0 && move.rm == 7 && decode_at(elf, address + move.length, &call) &&
	       call.opcode == 0xe8 &&
	       is_one_of(elf, address + move.length + call.length + call.immediate,
			 " exit pthread_exit ");
}

struct rule rule_from_path_to_return(struct elf_file *elf, uint64_t address)
{
	struct search search = { .count = 0 };
	int steps = 0;

	if (passes_result_to_exit(elf, address))
		return (struct rule){ .kind = RULE_ROOT };
	add_branch(&search,
		   (struct path){ .base = DWARF_RSP,
				  .rbp = { NOWHERE, NOWHERE },
				  .rbx = { NOWHERE, NOWHERE } },
		   address);
	for (size_t next = 0; next < search.count; next++) {
		struct path path = search.paths[next];
		for (struct instruction i;
		     steps++ < MAX_STEPS && decode_at(elf, path.address, &i) && apply(&path, &i);) {
			path.address += i.length;
			uint64_t target = path.address + i.immediate;
			bool jumps = i.opcode == 0xe9 || i.opcode == 0xeb;
			if (i.opcode == 0xc3)
				return rule_at_return(&path);
			if (jumps || (i.opcode & 0xfff0) == 0x70 || (i.opcode & 0xfff0) == 0x0f80)
				add_branch(&search, path, target);
			if (jumps || is_dead_end(elf, &i, target))
				break;
		}
	}
	return (struct rule){ .kind = RULE_NONE };
}
