/* A method's body, and its signatures. Whatever the rewriter writes, it has to accept as input. */
#include "instrument/il_rewriter.h"
#include "fuzz.h"

static const char *rewrite(struct cursor body, const struct il_locals *locals,
			   struct il_rewritten *out)
{
	struct il_probes probes = { { 1, 1 }, { 2, 2 }, { body.len % 2, 3 }, 4 };
	struct il_method method;
	const char *refusal =
		il_method_parse(body, &method) ?: il_add_probes(&method, locals, &probes, out);

	vec_free(&method.clauses);
	return refusal;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct il_locals locals = { .has_result = size % 3 };
	struct il_rewritten once = { 0 }, twice = { 0 };
	auto_vec struct buf signature = { 0 };

	il_extend_locals(cursor_over(data, size / 2), cursor_over(data + size / 2, size - size / 2),
			 &signature, &locals);
	if (!rewrite(cursor_over(data, size), &locals, &once) &&
	    rewrite(cursor_over(once.body.at, once.body.len), &locals, &twice))
		abort();
	il_rewritten_deinit(&once);
	il_rewritten_deinit(&twice);
	return 0;
}
