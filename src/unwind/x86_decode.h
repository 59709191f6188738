/* x86_decode.h - take one x86-64 instruction apart, as far as following the stack pointer needs. */
#pragma once

#include "base/cursor.h"

#define LONGEST_INSTRUCTION 15

struct instruction {
	uint16_t opcode; /* 0x0fNN for the second map */
	uint8_t length;
	bool has_modrm;
	/* The fields of the ModRM byte. `reg` and `rm` include the bits of the REX prefix. */
	uint8_t mode, reg, rm;
	bool has_sib;
	int32_t displacement;
	int64_t immediate;
};

/* Decodes an instruction. Returns false if it is truncated, invalid, or VEX- or EVEX-encoded. */
bool instruction_decode(struct cursor c, struct instruction *ret);
