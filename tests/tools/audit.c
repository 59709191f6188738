/*
 * Linked into dntrace with --wrap, this checks two things on live input and prints counts at exit:
 *
 * - Each stack is unwound again from only the default size of copy, and compared with the first
 *   result. Record with a larger --stack-size for that to mean something.
 * - Each precompiled method that the runtime names is named from its image too, and compared.
 */
#include <stdio.h>

#include "record/plan.h"
#include "unwind/unwind.h"

#define SHOWN_DIFFERENCES 20

static unsigned long stacks, same_stacks, methods, named_methods, same_names;

__typeof__(unwind_stack) real_unwind_stack __asm__("__real_unwind_stack");
__typeof__(unwind_stack) audit_unwind_stack __asm__("__wrap_unwind_stack");
__typeof__(space_add_method) real_add_method __asm__("__real_space_add_method");
__typeof__(space_add_method) audit_add_method __asm__("__wrap_space_add_method");
__typeof__(space_new) real_space_new __asm__("__real_space_new");
__typeof__(space_new) audit_space_new __asm__("__wrap_space_new");

static struct images *images;

struct space *audit_space_new(struct images *shared, pid_t pid)
{
	images = shared;
	return real_space_new(shared, pid);
}

bool audit_unwind_stack(struct unwinder *unwinder, const struct raw_stack *stack, uint64_t time,
			bool final, frame_list *out)
{
	auto_vec frame_list from_less = { 0 };
	struct raw_stack less = *stack;

	less.copy.len = MIN(less.copy.len, DEFAULT_STACK_SIZE);
	if (!real_unwind_stack(unwinder, stack, time, final, out) ||
	    !real_unwind_stack(unwinder, &less, time, final, &from_less))
		return false;
	stacks++;
	same_stacks += *vec_last(out) != images->frames->cut && out->len == from_less.len &&
		       memcmp(out->at, from_less.at, out->len * sizeof(*out->at)) == 0;
	return true;
}

void audit_add_method(struct space *space, struct method *method)
{
	struct code code = space_look_up(space, method->start, NEVER, false);

	if (code.image.assembly) {
		const char *name = image_name_precompiled(images, &code.image)->name;
		methods++;
		named_methods += name != NULL;
		if (name && strcmp(name, method->name) == 0)
			same_names++;
		else if (methods - same_names <= SHOWN_DIFFERENCES)
			fprintf(stderr, "runtime: %s\nimage:   %s\n", method->name, name ?: "");
	}
	real_add_method(space, method);
}

__attribute__((destructor)) static void print_counts(void)
{
	fprintf(stderr, "audit stacks %lu\naudit same_stacks %lu\n", stacks, same_stacks);
	fprintf(stderr, "audit methods %lu\naudit named_methods %lu\naudit same_names %lu\n",
		methods, named_methods, same_names);
}
