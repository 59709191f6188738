#include "unwind/rule_cache.h"

/* Most processes on a machine run little code, so the cache starts small. */
#define FIRST_BITS 7
#define MOST_BITS 16
/* From this size on, it has a stretch for every four sites. */
#define BITS_WITH_STRETCHES 11
#define STRETCH_SHIFT 8
#define INTERRUPTED (1UL << 63)
#define CODE_WINDOW 24

/* The addresses that one part of a method has in an aligned 256 bytes, and so in one mapping. */
struct stretch {
	uint64_t key, epoch;
	struct method_part part;
	struct code code;
};

static uint64_t site_key(uint64_t address, bool interrupted)
{
	return address ^ (interrupted ? INTERRUPTED : 0);
}

static struct stretch *stretch_slot(const struct sites *sites, uint64_t address)
{
	return sites->stretches ?
		       &sites->stretches[hash_to_bits(address >> STRETCH_SHIFT, sites->bits - 2)] :
		       NULL;
}

void sites_init(struct sites *sites, struct space *space)
{
	*sites = (struct sites){ space, xcalloc_table(1UL << FIRST_BITS, sizeof(struct site)),
				 .bits = FIRST_BITS };
}

void sites_deinit(struct sites *sites)
{
	free(sites->cache);
	free(sites->stretches);
}

void sites_prepare(struct sites *sites)
{
	size_t count = 1UL << sites->bits;

	if (sites->bits == MOST_BITS || sites->evictions <= count / 4)
		return;
	struct site *cache = xcalloc_table(2 * count, sizeof(*cache));
	sites->bits++;
	for (const struct site *site = sites->cache; site < sites->cache + count; site++) {
		if (site->epoch)
			cache[hash_to_bits(site->key, sites->bits)] = *site;
	}
	sites_deinit(sites);
	sites->cache = cache;
	sites->stretches = IS_X86_64 && sites->bits >= BITS_WITH_STRETCHES ?
				   xcalloc_table(count / 2, sizeof(struct stretch)) :
				   NULL;
	sites->evictions = 0;
}

void sites_prefetch(const struct sites *sites, uint64_t address, bool interrupted)
{
	__builtin_prefetch(
		&sites->cache[hash_to_bits(site_key(address, interrupted), sites->bits)]);
	if (interrupted && sites->stretches)
		prefetch_bytes(stretch_slot(sites, address), sizeof(struct stretch));
}

static struct rule managed_rule(struct space *space, const struct stretch *stretch,
				uint64_t address, bool interrupted)
{
	uint8_t bytes[CODE_WINDOW];
	size_t len = interrupted ? MIN(sizeof(bytes), stretch->part.end - address) : 0;
	bool is_read = len && space_read_code(space, &stretch->code, address, bytes, len);

	return rule_from_unwind_codes(&stretch->part, address,
				      is_read ? cursor_over(bytes, len) : cursor_over(NULL, 0));
}

static struct rule native_rule(struct space *space, const struct code *code, uint64_t address,
			       bool interrupted)
{
	struct rule rule = rule_from_cfi(code->image.elf, address - !interrupted - code->bias);
	uint8_t bytes[9];

	/* Inside sigreturn itself, the thread stands just after those instructions. */
	for (size_t back = 0; rule.kind == RULE_NONE && back <= (interrupted ? sizeof(bytes) : 0);
	     back++) {
		if (space_read_code(space, code, address - back, bytes, sizeof(bytes)) &&
		    is_signal_return(cursor_over(bytes, sizeof(bytes))))
			rule.kind = RULE_SIGNAL;
	}
	if (rule.kind == RULE_NONE && frame_is_entry(code->frame))
		rule.kind = RULE_ROOT;
	return rule.kind == RULE_NONE ?
		       rule_from_path_to_return(code->image.elf, address - code->bias) :
		       rule;
}

static struct rule find_rule(struct space *space, const struct stretch *stretch, uint64_t address,
			     bool interrupted)
{
	if (stretch->part.end)
		return managed_rule(space, stretch, address, interrupted);
	if (stretch->code.kind == CODE_NATIVE)
		return native_rule(space, &stretch->code, address, interrupted);
	return (struct rule){ .kind = stretch->code.kind == CODE_STUB ? RULE_STUB : RULE_NONE };
}

/* Its `part` ends at 0 unless there are unwind codes. `scratch` is for one that is not cached. */
static const struct stretch *find_stretch(struct sites *sites, uint64_t address, uint64_t time,
					  bool final, struct stretch *scratch)
{
	struct stretch *slot = stretch_slot(sites, address);
	uint64_t key = address >> STRETCH_SHIFT, epoch = space_epoch(sites->space);

	if (slot && slot->key == key && slot->epoch == epoch && slot->code.since <= time &&
	    address >= slot->part.start && address < slot->part.end)
		return slot;
	*scratch = (struct stretch){ key, epoch,
				     .code = space_look_up(sites->space, address, time, final) };
	const struct code *code = &scratch->code;
	if (!IS_X86_64 || !code->settled || code->kind != CODE_MANAGED ||
	    !space_method_part(sites->space, code, address, &scratch->part))
		scratch->part.end = 0;
	else if (slot && code->lasting && !code->provisional)
		*slot = *scratch;
	return scratch;
}

static struct site *work_out(struct sites *sites, struct site *site, uint64_t address,
			     bool interrupted, uint64_t time, bool final)
{
	uint64_t key = site_key(address, interrupted);
	struct stretch scratch;
	/* A call may be a function's last instruction, and then returns to the next function. */
	const struct stretch *stretch =
		find_stretch(sites, address - !interrupted, time, final, &scratch);
	const struct code *code = &stretch->code;

	if (!code->settled)
		return NULL;
	if (!code->lasting)
		site = &sites->uncached;
	else
		sites->evictions += site->epoch && site->key != key;
	*site = (struct site){ key,
			       stretch->epoch + 1,
			       code->since,
			       code->frame,
			       .kind = code->kind,
			       .provisional = code->provisional,
			       .lasting = code->lasting,
			       .follows_call = -1 };
	if (IS_X86_64)
		site->rule = find_rule(sites->space, stretch, address, interrupted);
	return site;
}

struct site *sites_find(struct sites *sites, uint64_t address, bool interrupted, uint64_t time,
			bool final)
{
	uint64_t key = site_key(address, interrupted);
	struct site *site = &sites->cache[hash_to_bits(key, sites->bits)];

	if (site->key == key && site->epoch == space_epoch(sites->space) + 1 &&
	    site->since <= time && (final || !site->provisional))
		return site;
	return work_out(sites, site, address, interrupted, time, final);
}
