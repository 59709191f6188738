#include "symbols/il_opcodes.h"

static size_t operand_size(uint16_t opcode)
{
	switch (opcode) {
	case 0x0e ... 0x13: /* ldarg.s to stloc.s */
	case 0x1f:	    /* ldc.i4.s */
	case IL_BR_S ... IL_BR - 1:
	case IL_LEAVE_S:
	case IL_LONG + 0x12: /* unaligned. */
	case IL_LONG + 0x19: /* no. */
		return 1;
	case IL_LONG + 0x09 ... IL_LONG + 0x0e: /* ldarg to stloc */
		return 2;
	case 0x20: /* ldc.i4 */
	case 0x22: /* ldc.r4 */
	case IL_JMP ... IL_CALLI:
	case IL_BR ... IL_SWITCH - 1:
	case IL_CALLVIRT ... 0x75: /* to isinst */
	case 0x79:		   /* unbox */
	case 0x7b ... 0x81:	   /* ldfld to stobj */
	case IL_BOX ... IL_NEWARR:
	case 0x8f:	    /* ldelema */
	case 0xa3 ... 0xa5: /* ldelem, stelem, unbox.any */
	case 0xc2:	    /* refanyval */
	case 0xc6:	    /* mkrefany */
	case 0xd0:	    /* ldtoken */
	case IL_LEAVE:
	case IL_LONG + 0x06 ... IL_LONG + 0x07: /* ldftn, ldvirtftn */
	case IL_LONG + 0x15 ... IL_LONG + 0x16: /* initobj, constrained. */
	case IL_LONG + 0x1c:			/* sizeof */
		return 4;
	case 0x21: /* ldc.i8 */
	case 0x23: /* ldc.r8 */
		return 8;
	default:
		return 0;
	}
}

struct il_instruction il_read_instruction(struct cursor *c)
{
	uint16_t opcode = cursor_u8(c);

	if (opcode == IL_LONG >> 8)
		opcode = IL_LONG + cursor_u8(c);

	size_t size =
		opcode == IL_SWITCH ? 4 + 4 * cursor_peek(*c, c->pos, 4) : operand_size(opcode);

	return (struct il_instruction){ opcode, cursor_split(c, size) };
}

enum il_effect il_effect_of(uint16_t opcode)
{
	switch (opcode) {
	case IL_JMP ... IL_CALLI:
	case IL_CALLVIRT:
	case IL_NEWOBJ:
	case IL_THROW:
	case IL_BOX:
	case IL_NEWARR:
		return IL_CALLS;
	case IL_RET ... IL_SWITCH:
	case IL_LEAVE:
	case IL_LEAVE_S:
		return IL_BRANCHES;
	case 0x00 ... 0x26:			/* arguments, locals and constants */
	case 0x58 ... 0x5a:			/* add, sub, mul */
	case 0x5f ... 0x6e:			/* bit operations and conversions */
	case IL_LONG + 0x01 ... IL_LONG + 0x05: /* comparisons */
	case IL_LONG + 0x09 ... IL_LONG + 0x0e:
		return IL_PLAIN;
	default:
		return IL_MAY_CALL;
	}
}

bool il_is_defined(uint16_t opcode)
{
	switch (opcode) {
	case 0x00 ... 0x23:
	case 0x25 ... 0x76:
	case 0x79 ... 0xa5:
	case 0xb3 ... 0xba:
	case 0xc2 ... 0xc3:
	case 0xc6:
	case 0xd0 ... 0xe0:
	case IL_LONG ... IL_LONG + 0x07:
	case IL_LONG + 0x09 ... IL_LONG + 0x0f:
	case IL_LONG + 0x11 ... IL_LONG + 0x1a:
	case IL_LONG + 0x1c ... IL_LONG + 0x1e:
		return true;
	default:
		return false;
	}
}

uint16_t il_long_form(uint16_t opcode)
{
	if (opcode >= IL_BR_S && opcode < IL_BR)
		return opcode + (IL_BR - IL_BR_S);
	return opcode == IL_LEAVE_S ? IL_LEAVE : opcode;
}
