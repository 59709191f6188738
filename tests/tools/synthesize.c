/*
 * synthesize FILE SAMPLES: writes a trace of 32 busy threads at 1 kHz. Its stacks are 20 to 80
 * frames deep, over 20,000 methods, and most of them are distinct, which is the hard case for
 * reports.
 */
#include <stdio.h>

#include "base/clock.h"
#include "nettrace/writer.h"
#include "trace/builtin_events.h"

#define THREADS 32
#define METHODS 20000
#define DEEPEST 80

static uint32_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed >> 33;
}

/* Each method has four callees, and nearly always calls the first. */
static struct stack random_stack(const struct location **methods, const struct location **frames,
				 uint64_t *seed)
{
	uint32_t depth = 20 + next_random(seed) % (DEEPEST - 20), method = 0;

	for (uint32_t i = depth; i--;) {
		uint32_t dice = next_random(seed);
		frames[i] = methods[method];
		method = (method * 31 + 1 + (dice % 12 ? 0 : 1 + dice / 12 % 3)) % METHODS;
	}
	return (struct stack){ frames, depth };
}

static struct error *write_samples(struct sink *writer, struct frames *table, uint64_t samples)
{
	static const struct location *methods[METHODS];
	auto_vec struct buf payload = { 0 };
	const struct location *frames[DEEPEST];
	uint64_t seed = 1, time = SECOND;

	for (uint32_t i = 0; i < METHODS; i++) {
		auto_free char *name =
			xasprintf("Company.Product.Area%u.Class%u.Method%u(int, string)", i / 1000,
				  i / 10, i);
		methods[i] = frames_intern(
			table, frames_assembly(table, i % 3 ? "System.Library" : "App"), 0, name);
	}
	TRY(writer->begin(
		writer, &(struct trace_info){ time, clock_read(CLOCK_REALTIME), .cpus = THREADS }));
	struct record record = builtin_record(BUILTIN_PROCESS, time, 100, 0, &payload,
					      VALUES(TEXT("synthetic"), TEXT("")));
	TRY(writer->record(writer, &record));
	for (uint64_t i = 0; i < samples; i++, time += MILLISECOND / THREADS) {
		record = builtin_record(BUILTIN_SAMPLE, time, 100, 100 + i % THREADS, &payload,
					VALUES(NUMBER(MILLISECOND)));
		record.cpu = i % THREADS;
		record.stack = random_stack(methods, frames, &seed);
		TRY(writer->record(writer, &record));
	}
	record = builtin_record(BUILTIN_END, time, 0, 0, &payload, VALUES(TEXT("done")));
	TRY(writer->record(writer, &record));
	return writer->flush(writer);
}

int main(int argc, char **argv)
{
	struct tables tables;
	struct output output;

	if (argc != 3)
		return 2;
	tables_init(&tables);
	struct error *err = output_open(&output, argv[1], true);
	err = err   ?:
		      write_samples(nettrace_writer_new(&output, false), &tables.frames,
				    strtoul(argv[2], NULL, 10));
	err = err ?: output_close(&output);
	if (err)
		fprintf(stderr, "%s\n", error_text(err));
	return err != NULL;
}
