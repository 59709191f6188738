/*
 * A reference's `outcome` is NULL at first. Each side exchanges it atomically: the draining thread
 * stores a copy of the sample, and the pipeline stores the reference itself. The side that comes
 * second sees the other's value, and owns the reference from then on.
 */
#include "pipeline/zero_copy.h"

#define MAX_SPARE 4096

struct message *zero_copy_message(struct zero_copy *zero_copy, const struct kernel_event *event)
{
	struct message *reference = zero_copy->spare.len ?
					    zero_copy->spare.at[--zero_copy->spare.len] :
					    message_new(MESSAGE_IN_RING, 0);

	reference->next = NULL;
	reference->size = kernel_event_extent(event);
	reference->kernel = *event;
	atomic_init(&reference->outcome, NULL);
	vec_push(&zero_copy->out, reference);
	return reference;
}

static void keep_spare(struct zero_copy *zero_copy, struct message *reference)
{
	if (zero_copy->spare.len < MAX_SPARE)
		vec_push(&zero_copy->spare, reference);
	else
		free(reference);
}

bool zero_copy_collect(struct zero_copy *zero_copy)
{
	size_t kept = 0;

	vec_each(reference, &zero_copy->out) {
		if ((*reference)->outcome)
			keep_spare(zero_copy, *reference);
		else
			zero_copy->out.at[kept++] = *reference;
	}
	zero_copy->out.len = kept;
	return !kept;
}

void zero_copy_fall_back(struct zero_copy *zero_copy)
{
	/* Start with the newest, as the pipeline may release the oldest meanwhile. */
	while (zero_copy->out.len) {
		struct message *reference = zero_copy->out.at[--zero_copy->out.len];
		struct message *copy =
			reference->outcome ? NULL : message_from_kernel(&reference->kernel);
		if (atomic_exchange(&reference->outcome, copy)) {
			free(copy);
			keep_spare(zero_copy, reference);
		}
	}
}

void zero_copy_deinit(struct zero_copy *zero_copy)
{
	vec_each(reference, &zero_copy->out)
		free(*reference);
	vec_each(reference, &zero_copy->spare)
		free(*reference);
	vec_free(&zero_copy->out);
	vec_free(&zero_copy->spare);
}

bool zero_copy_was_copied(const struct message *reference)
{
	return reference->outcome;
}

struct message *zero_copy_release(struct message *reference)
{
	struct message *copy = atomic_exchange(&reference->outcome, reference);

	if (copy)
		free(reference);
	return copy;
}
