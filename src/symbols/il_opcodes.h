/* il_opcodes.h - step through the instructions of a method's IL, as ECMA-335 defines them. */
#pragma once

#include "base/cursor.h"

/* An opcode of two bytes is this plus its second byte. */
#define IL_LONG 0xfe00

enum il_opcode {
	IL_NOP = 0x00,
	IL_LDC_I8 = 0x21,
	IL_JMP = 0x27,
	IL_CALL = 0x28,
	IL_CALLI = 0x29,
	IL_RET = 0x2a,
	IL_BR_S = 0x2b, /* The short branches run from here to before IL_BR. */
	IL_BR = 0x38,	/* The long ones follow in the same order, up to IL_SWITCH. */
	IL_BRFALSE = 0x39,
	IL_SWITCH = 0x45,
	IL_CALLVIRT = 0x6f,
	IL_NEWOBJ = 0x73,
	IL_THROW = 0x7a,
	IL_BOX = 0x8c,
	IL_NEWARR = 0x8d,
	IL_CONV_I = 0xd3,
	IL_ENDFINALLY = 0xdc,
	IL_LEAVE = 0xdd,
	IL_LEAVE_S = 0xde,
	IL_LDLOC = IL_LONG + 0x0c,
	IL_STLOC = IL_LONG + 0x0e,
	IL_TAIL = IL_LONG + 0x14,
	IL_RETHROW = IL_LONG + 0x1a,
};

struct il_instruction {
	uint16_t opcode;
	struct cursor operand; /* A switch's has its count first. */
};

enum il_effect {
	IL_PLAIN,
	IL_BRANCHES,
	IL_MAY_CALL, /* It may throw, or need a helper of the runtime's. */
	IL_CALLS,
};

/* Reads one instruction. It fails `c` if that is cut short. */
struct il_instruction il_read_instruction(struct cursor *c);
enum il_effect il_effect_of(uint16_t opcode);
bool il_is_defined(uint16_t opcode);
/* Returns the long form of a short branch, and any other opcode as it is. */
uint16_t il_long_form(uint16_t opcode);
