/* Registers, a chain and a stack, unwound through our own code and through one made-up method. */
#include <gnu/libc-version.h>

#include "fuzz.h"
#include "unwind/unwind.h"
#include "unwind/walk.h"
#include "unwind/x86_decode.h"

#define STACK 0x7000000000UL
#define WORDS 256

static uint8_t *generated;

/* A tag turns a word into an address of code, or of the stack. Few would be either by chance. */
static uint64_t next_word(struct cursor *c)
{
	uint8_t tag = cursor_u8(c);
	uint32_t value = cursor_uint(c, 3);

	switch (tag % 5) {
	case 0:
		return (uintptr_t)gnu_get_libc_version + value % MIB;
	case 1:
		return (uintptr_t)unwind_stack + (int16_t)value;
	case 2:
		return (uintptr_t)generated + value % 512;
	case 3:
		return STACK + value % (8 * WORDS + 64);
	default:
		return (uint64_t)value << (tag % 64);
	}
}

static void add_method(struct address_space *space, struct cursor *c)
{
	struct method method = { .start = (uintptr_t)generated,
				 .size = 256,
				 .unloaded = NEVER,
				 .jitted = true,
				 .dynamic = cursor_u8(c) & 1,
				 .name = xstrdup("M"),
				 .parts_read = true };
	struct method_part part = {
		method.start, method.start + method.size, cursor_u8(c) & 1, { 0 }
	};

	for (size_t i = 0; i < 16; i++)
		part.unwind[i] = cursor_u8(c);
	for (size_t i = 0; i < 32; i++)
		generated[i] = cursor_u8(c);
	vec_push(&method.parts, part);
	address_space_add_method(space, &method);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const directory_list none;
	static struct frames frames;
	static struct images images;
	static struct address_space *parent;
	struct cursor c = cursor_over(data, size);
	uint64_t copy[WORDS], chain[8];
	auto_vec location_list out = { 0 };
	struct instruction instruction;

	if (!parent) {
		generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		frames_init(&frames);
		images_init(&images, &frames, &none);
		parent = address_space_new(&images, getpid());
	}
	instruction_decode(c, &instruction);
	struct address_space *space = address_space_fork(parent, getpid());
	struct unwinder *unwinder = unwinder_new(&images, space);
	uint8_t flags = cursor_u8(&c);
	if (flags & 1)
		address_space_await_rundown(space, false);
	address_space_trust_names_until(space, flags & 2 ? NEVER : 0);
	add_method(space, &c);
	struct raw_stack stack = { .user = { chain, ARRAY_SIZE(chain) },
				   .has_registers = true,
				   .only_ip_and_sp = flags & 4,
				   .sp = STACK };
	stack.ip = next_word(&c);
	stack.fp = next_word(&c);
	stack.link = stack.general[DWARF_RBX] = next_word(&c);
	for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
		chain[i] = next_word(&c);
	size_t count = 0;
	while (count < WORDS && cursor_left(&c))
		copy[count++] = next_word(&c);
	stack.copy = cursor_over(copy, count * sizeof(*copy));
	if (flags & 8)
		unwind_resume(unwinder, &(struct deferred_stack){ .raw = stack }, 1, &out);
	else
		unwind_stack(unwinder, &stack, 1, &out);
	if (out.len > MAX_STACK_DEPTH)
		abort();
	/* Again, with the trail that this has left. */
	struct deferred_stack deferred = unwind_defer(unwinder, &stack, 1);
	out.len = 0;
	unwind_resume(unwinder, &deferred, 1, &out);
	if (out.len > MAX_STACK_DEPTH || deferred.raw.copy.len > stack.copy.len)
		abort();
	walk_arm64(&(struct walk){ unwinder, space, &frames, &stack, 1, true, .out = &out });
	unwinder_free(unwinder);
	address_space_free(space);
	return 0;
}
