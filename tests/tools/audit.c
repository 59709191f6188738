/*
 * Linked into dntrace with --wrap, this checks two things on live input and prints counts at exit:
 *
 * - Each stack is unwound again from only the default size of copy, and compared with the first
 *   result. Record with a larger --stack-size for that to mean something.
 * - Each precompiled method that the runtime names is named from its image too, and compared.
 */
#include <stdio.h>

#include "config/record_config.h"
#include "unwind/unwind.h"
#include "wrap.h"

#define SHOWN_DIFFERENCES 20

static unsigned long stacks, same_stacks, methods, named_methods, same_names;

WRAP(unwind_stack, real_unwind_stack, audit_unwind_stack);
WRAP(unwind_defer, real_defer, audit_defer);
WRAP(unwind_resume, real_resume, audit_resume);
WRAP(address_space_add_method, real_add_method, audit_add_method);
WRAP(address_space_new, real_address_space_new, audit_address_space_new);

/* What would have been shelved from the default copy. */
struct lesser {
	struct deferred_stack deferred;
	location_list outer;
};

static struct images *images;
static struct map lessers; /* by time and stack pointer */

struct address_space *audit_address_space_new(struct images *shared, pid_t pid)
{
	images = shared;
	return real_address_space_new(shared, pid);
}

static struct raw_stack with_default_copy(const struct raw_stack *stack)
{
	struct raw_stack less = *stack;

	less.copy.len = MIN(less.copy.len, DEFAULT_STACK_SIZE);
	return less;
}

static void compare(const location_list *full, const location_list *from_less)
{
	stacks++;
	same_stacks += *vec_last(full) != images->frames->cut && full->len == from_less->len &&
		       memcmp(full->at, from_less->at, full->len * sizeof(*full->at)) == 0;
}

bool audit_unwind_stack(struct unwinder *unwinder, const struct raw_stack *stack, uint64_t time,
			location_list *out)
{
	auto_vec location_list from_less = { 0 };
	struct raw_stack less = with_default_copy(stack);

	if (!real_unwind_stack(unwinder, stack, time, out) ||
	    !real_unwind_stack(unwinder, &less, time, &from_less))
		return false;
	compare(out, &from_less);
	return true;
}

static struct lesser *lesser_of(const struct raw_stack *stack, uint64_t time)
{
	uint64_t key[] = { time, stack->sp };

	return map_intern(&lessers, key, sizeof(key), sizeof(struct lesser), NULL);
}

/* The pipeline gets the whole copy to keep. */
struct deferred_stack audit_defer(struct unwinder *unwinder, const struct raw_stack *stack,
				  uint64_t time)
{
	struct lesser *lesser = lesser_of(stack, time);
	struct raw_stack less = with_default_copy(stack);

	lesser->deferred = real_defer(unwinder, &less, time);
	location_list_set(&lesser->outer, lesser->deferred.outer);
	lesser->deferred.outer = stack_of(&lesser->outer);
	return (struct deferred_stack){ .raw = *stack };
}

void audit_resume(struct unwinder *unwinder, const struct deferred_stack *full, uint64_t time,
		  location_list *out)
{
	auto_vec location_list from_less = { 0 };
	struct lesser *lesser = lesser_of(&full->raw, time);
	size_t len = MIN(lesser->deferred.raw.copy.len, full->raw.copy.len);

	lesser->deferred.raw = full->raw;
	lesser->deferred.raw.copy.len = len;
	real_resume(unwinder, &lesser->deferred, time, &from_less);
	real_resume(unwinder, full, time, out);
	compare(out, &from_less);
	vec_free(&lesser->outer);
	map_remove(&lessers, lesser);
}

void audit_add_method(struct address_space *space, struct method *method)
{
	struct code code = address_space_look_up(space, method->start, NEVER, false);

	if (code.image.assembly) {
		const char *name = image_name_precompiled(images, &code.image)->function->name;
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
