/*
 * rule.h - how to get from one frame to its caller on x86-64, worked out once for each address.
 *
 * A rule finds the canonical frame address (CFA), which is the caller's stack pointer. Only rbp and
 * rbx are followed from frame to frame: no code that we have met bases its CFA on another register
 * across a call.
 */
#pragma once

#include "symbols/address_space.h"

enum { DWARF_RBX = 3, DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RETURN = 16 };

enum rule_kind {
	RULE_NONE, /* no table covers the code */
	RULE_STEP,
	RULE_ROOT,   /* the outermost frame of a thread */
	RULE_SIGNAL, /* the return from a signal handler; the registers are in a ucontext */
	RULE_STUB,
};

struct rule {
	uint8_t kind;
	uint8_t base;	  /* a DWARF register */
	bool indirect;	  /* CFA = *(base + offset) + addend, else base + offset */
	bool keeps_frame; /* rbp points to its saved rbp, so the kernel's chain shows its caller */
	bool rbp_at_rbp;  /* rbp is saved where rbp points, wherever the CFA is */
	bool inferred;	  /* derived from instructions, so its result has to be checked */
	int16_t addend;
	int32_t offset;
	/*
	 * The offsets from the CFA at which these are saved, or 0 if they are still in registers.
	 */
	int32_t return_address, rbp, rbx;
};

/*
 * Returns the rule from .eh_frame. `address` is the ELF file's own virtual address; for a return
 * address, pass one less.
 */
struct rule rule_from_cfi(struct elf_file *elf, uint64_t address);
/* Infers the rule for code without .eh_frame. `address` is that of the next instruction to run. */
struct rule rule_from_path_to_return(struct elf_file *elf, uint64_t address);
/* Returns true if .eh_frame says that the code has no caller. This works on any architecture. */
bool cfi_is_outermost(struct elf_file *elf, uint64_t address);

struct arm64_frame {
	/* The function has saved a frame record: its caller's fp and its return address. */
	bool has_record;
	/* The distance from sp to the frame record, or to the caller's sp if there is no record. */
	uint64_t offset;
};

/* Describes the frame at `address`. Returns false unless it can be found from sp alone. */
bool cfi_arm64_frame(struct elf_file *elf, uint64_t address, struct arm64_frame *ret);
/*
 * Returns the rule for managed code. `next` holds the instructions at `address` if the thread was
 * interrupted there, and is empty otherwise.
 */
struct rule rule_from_unwind_codes(const struct method_part *part, uint64_t address,
				   struct cursor next);

/* Returns how far below rbp the prologue in `start` leaves rsp, or -1 for an unusual prologue. */
int64_t prologue_depth(struct cursor start);

#define CALL_WINDOW 7
bool ends_with_call(const uint8_t before[CALL_WINDOW]);
bool ends_with_arm64_call(const uint8_t before[CALL_WINDOW]);
bool is_signal_return(struct cursor next);
#define HIJACK_WINDOW 11
bool is_hijack_stub(const uint8_t start[HIJACK_WINDOW]);
