#include "model/totals.h"

#include "base/text.h"

void interval_totals_add(struct interval_totals *totals, uint64_t ns, bool length_unknown)
{
	if (length_unknown) {
		totals->unknown++;
		return;
	}
	totals->count++;
	totals->ns += ns;
	totals->longest = MAX(totals->longest, ns);
}

void interval_totals_merge(struct interval_totals *into, const struct interval_totals *other)
{
	into->count += other->count;
	into->ns += other->ns;
	into->longest = MAX(into->longest, other->longest);
	into->unknown += other->unknown;
}

void interval_totals_put(struct buf *out, const char *title, const struct interval_totals *totals)
{
	buf_printf(out, "%s: %s", title, format_count(totals->count).text);
	if (totals->count)
		buf_printf(out, ", %s in all, the longest %s", format_time(totals->ns).text,
			   format_time(totals->longest).text);
	if (totals->unknown)
		buf_printf(out, "; and %s of unknown length", format_count(totals->unknown).text);
	buf_u8(out, '.');
}
