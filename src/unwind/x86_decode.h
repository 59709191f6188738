/* x86_decode.h - take one x86-64 instruction apart, as far as following the stack pointer needs. */
#pragma once

#include "base/cursor.h"

#define LONGEST_INSTRUCTION 15

struct instruction {
	uint16_t opcode; /* 0x0fNN for the second map */
	uint8_t length;
	bool has_modrm;
	uint8_t mode, reg,
		rm; /* the registers by their numbers in the encoding, with REX applied */
	bool has_sib;
	int32_t displacement;
	int64_t immediate;
};

/* False for what is cut short or invalid, and for the VEX and EVEX encodings. */
bool instruction_decode(struct cursor c, struct instruction *ret);
