/* Rules for native code, from the call frame information in .eh_frame. */
#include <dwarf.h>

#include "unwind/rule.h"

#define PLT_ENTRY_SIZE 16

enum { ARM64_FP = 29, ARM64_LINK, ARM64_SP };

static bool is_register_plus_offset(const Dwarf_Op *op, uint8_t *base, int32_t *offset)
{
	if (op->atom == DW_OP_bregx) {
		*base = op->number;
		*offset = (int32_t)op->number2;
	} else {
		*base = op->atom - DW_OP_breg0;
		*offset = (int32_t)op->number;
	}
	return (op->atom == DW_OP_bregx ? op->number : *base) < DWARF_RETURN;
}

/*
 * Reads the rule for the CFA. It handles the forms that compilers, linkers and OpenSSL's assembly
 * produce, and returns false for others.
 */
static bool read_cfa(Dwarf_Frame *frame, uint64_t address, struct rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !count ||
	    !is_register_plus_offset(ops, &rule->base, &rule->offset))
		return false;
	if (count == 9 && ops[1].atom == DW_OP_breg16 && ops[5].atom == DW_OP_ge) {
		/* A PLT entry, which pushes one word part of the way through. */
		rule->offset +=
			address % PLT_ENTRY_SIZE >= (unsigned)(ops[4].atom - DW_OP_lit0) ? 8 : 0;
		return true;
	}
	rule->indirect = count > 1 && ops[1].atom == DW_OP_deref;
	bool adds = count == 3 && ops[2].atom == DW_OP_plus_uconst && ops[2].number <= INT16_MAX;
	rule->addend = (int16_t)(adds ? ops[2].number : 0);
	return count == 1 || (rule->indirect && (count == 2 || adds));
}

enum place { UNDEFINED, UNCHANGED, AT_CFA, AT_RBP, ELSEWHERE };

static enum place find_register(Dwarf_Frame *frame, int number, int32_t *offset)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	uint8_t base;
	int32_t displacement;

	if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0)
		return ELSEWHERE;
	if (!count)
		return ops ? UNDEFINED : UNCHANGED;
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
		*offset = (int32_t)ops[1].number;
		return AT_CFA;
	}
	if (is_register_plus_offset(&ops[count - 1], &base, &displacement) && base == DWARF_RBP &&
	    !displacement)
		return AT_RBP;
	return ELSEWHERE;
}

struct rule rule_from_cfi(struct elf_file *elf, uint64_t address)
{
	auto_free Dwarf_Frame *frame = elf_file_frame(elf, address);
	struct rule rule = { .kind = RULE_STEP };

	if (!frame)
		return (struct rule){ .kind = RULE_NONE };
	enum place place = find_register(frame, DWARF_RETURN, &rule.return_address);
	if (place == UNDEFINED)
		return (struct rule){ .kind = RULE_ROOT };
	if (place != AT_CFA || !read_cfa(frame, address, &rule))
		return (struct rule){ .kind = RULE_NONE };
	rule.rbp_at_rbp = find_register(frame, DWARF_RBP, &rule.rbp) == AT_RBP;
	find_register(frame, DWARF_RBX, &rule.rbx);
	rule.keeps_frame = rule.base == DWARF_RBP &&
			   (rule.rbp_at_rbp || (rule.rbp == -16 && rule.offset == 16));
	return rule;
}

bool cfi_is_outermost(struct elf_file *elf, uint64_t address)
{
	auto_free Dwarf_Frame *frame = elf_file_frame(elf, address);
	int32_t offset;

	return frame && find_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), &offset) ==
				UNDEFINED;
}

bool cfi_arm64_frame(struct elf_file *elf, uint64_t address, struct arm64_frame *ret)
{
	auto_free Dwarf_Frame *frame = elf_file_frame(elf, address);
	int32_t fp = 0, link = 0;
	Dwarf_Op *ops;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 ||
	    ops->atom != DW_OP_bregx || ops->number != ARM64_SP)
		return false;
	ret->has_record = find_register(frame, ARM64_FP, &fp) == AT_CFA;
	ret->offset = ops->number2 + fp;
	find_register(frame, ARM64_LINK, &link);
	return link == (ret->has_record ? fp + 8 : 0);
}
