/* The few x86-64 instructions that the unwinder has to recognise outside managed methods. */
#include "unwind/rule.h"

/* Returns the length of "call r/m64" from its opcode on, given its ModRM and SIB bytes. */
static int indirect_call_length(uint8_t modrm, uint8_t sib)
{
	int mode = modrm >> 6, reg = modrm & 7;
	bool has_sib = mode != 3 && reg == 4;
	bool absolute = mode == 0 && (has_sib ? (sib & 7) == 5 : reg == 5);

	return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

bool ends_with_call(const uint8_t before[CALL_WINDOW])
{
	for (int len = 2; len <= CALL_WINDOW; len++) {
		const uint8_t *at = before + CALL_WINDOW - len;
		if (at[0] == 0xff && (at[1] & 0x38) == 0x10 &&
		    indirect_call_length(at[1], len > 2 ? at[2] : 0) == len)
			return true;
	}
	return before[CALL_WINDOW - 5] == 0xe8;
}

/*
 * Matches "mov $15, %rax; syscall". glibc and musl both return from a signal handler with it, and
 * musl gives it no call frame information.
 */
bool is_signal_return(struct cursor next)
{
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	const void *bytes = cursor_take(&next, sizeof(sigreturn));

	return bytes && memcmp(bytes, sigreturn, sizeof(sigreturn)) == 0;
}

/* The runtime's OnHijackTripThread pushes rax, rbp, rbx and r15 to r12, from .NET 6 to 11. */
bool is_hijack_stub(const uint8_t start[HIJACK_WINDOW])
{
	return memcmp(start, "\x50\x55\x53\x41\x57\x41\x56\x41\x55\x41\x54", HIJACK_WINDOW) == 0;
}

static bool accept(struct cursor *c, const char *bytes)
{
	struct cursor rest = *c;
	const void *found = cursor_take(&rest, strlen(bytes));

	if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
		return false;
	*c = rest;
	return true;
}

int64_t prologue_depth(struct cursor c)
{
	int64_t depth = 0;

	accept(&c, "\xf3\x0f\x1e\xfa");	     /* endbr64 */
	if (!accept(&c, "\x55\x48\x89\xe5")) /* push %rbp; mov %rsp, %rbp */
		return -1;
	for (;; depth += 8) {
		if (accept(&c, "\x48\x83\xec")) /* sub $n, %rsp */
			return depth + cursor_u8(&c);
		if (accept(&c, "\x48\x81\xec"))
			return depth + cursor_u32(&c);
		accept(&c, "\x41");
		if ((cursor_u8(&c) & 0xf8) != 0x50) /* push */
			return depth;
	}
}
