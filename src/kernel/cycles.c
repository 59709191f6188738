#include "kernel/cycles.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"

/* /proc/stat counts in hundredths of a second. */
#define SHORTEST_MEASUREMENT (100 * MILLISECOND)

void cycle_weights_update(struct cycle_weights *w, uint32_t cpu, struct cycle_reading total)
{
	struct cpu_speed *speed = vec_slot(&w->cpus, cpu);
	struct cycle_reading *old = &speed->baseline;

	/* The first totals may cover different times, and they fall when events are closed. */
	if (!old->ns || total.cycles < old->cycles || total.ns < old->ns)
		*old = total;
	if (total.cycles < old->cycles + 10 * w->period ||
	    total.ns < old->ns + SHORTEST_MEASUREMENT)
		return;
	speed->sample_ns = (uint64_t)((double)w->period * (double)(total.ns - old->ns) /
				      (double)(total.cycles - old->cycles));
	*old = total;
}

void cycle_readings_set_busy_time(cycle_reading_list *readings, char *proc_stat)
{
	enum { IDLE = 3, IO_WAIT, COLUMNS = 7 };

	for (char *line; (line = text_next_item(&proc_stat, "\n"));) {
		if (!text_starts(line, "cpu") || !isdigit((unsigned char)line[3]))
			continue;
		uint64_t cpu = strtoul(line + 3, &line, 10), ticks = 0;
		for (int column = 0; column < COLUMNS; column++) {
			uint64_t value = strtoul(line, &line, 10);
			ticks += column == IDLE || column == IO_WAIT ? 0 : value;
		}
		if (cpu < readings->len)
			readings->at[cpu].ns = ticks * (SECOND / sysconf(_SC_CLK_TCK));
	}
}
