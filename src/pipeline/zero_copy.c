/*
 * A loan's outcome is NULL at first. Each side swaps in its own: the lender a copy, the borrower
 * the loan itself. Whoever comes second sees the other's, and owns the loan from then on.
 */
#include "pipeline/zero_copy.h"

#define MAX_SPARE 4096

struct message *loans_lend(struct loans *loans, const struct kernel_event *event)
{
	struct message *loan = loans->spare.len ? loans->spare.at[--loans->spare.len] :
						  message_new(MESSAGE_LOAN, 0);

	loan->next = NULL;
	loan->size = kernel_event_extent(event);
	loan->kernel = *event;
	atomic_init(&loan->outcome, NULL);
	vec_push(&loans->out, loan);
	return loan;
}

static void keep_spare(struct loans *loans, struct message *loan)
{
	if (loans->spare.len < MAX_SPARE)
		vec_push(&loans->spare, loan);
	else
		free(loan);
}

bool loans_collect(struct loans *loans)
{
	size_t kept = 0;

	vec_each(loan, &loans->out) {
		if ((*loan)->outcome)
			keep_spare(loans, *loan);
		else
			loans->out.at[kept++] = *loan;
	}
	loans->out.len = kept;
	return !kept;
}

void loans_recall(struct loans *loans)
{
	/* From the newest, as the borrower may yet get through the oldest. */
	while (loans->out.len) {
		struct message *loan = loans->out.at[--loans->out.len];
		struct message *copy = loan->outcome ? NULL : message_from_kernel(&loan->kernel);
		if (atomic_exchange(&loan->outcome, copy)) {
			free(copy);
			keep_spare(loans, loan);
		}
	}
}

void loans_deinit(struct loans *loans)
{
	vec_each(loan, &loans->out)
		free(*loan);
	vec_each(loan, &loans->spare)
		free(*loan);
	vec_free(&loans->out);
	vec_free(&loans->spare);
}

bool loan_is_recalled(const struct message *loan)
{
	return loan->outcome;
}

struct message *loan_return(struct message *loan)
{
	struct message *copy = atomic_exchange(&loan->outcome, loan);

	if (copy)
		free(loan);
	return copy;
}
