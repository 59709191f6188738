#include "unwind/rule_cache.h"

/* Most processes on a machine run little code, so the cache starts small. */
#define FIRST_BITS 7
#define MOST_BITS 17
/* From this size on, the cache also has one code range for every four sites. */
#define BITS_WITH_RANGES 11
#define RANGE_SHIFT 8
#define INTERRUPTED (1UL << 63)
#define CODE_WINDOW 24
/* The hijack stub has pushed at least this many bytes when it calls the runtime. */
#define HIJACK_FRAME 80

/* The addresses of one part of a method within an aligned 256 bytes, and so within one mapping. */
struct code_range {
	uint64_t key, epoch;
	struct method_part part;
	struct code code;
};

static uint64_t site_key(uint64_t address, bool interrupted)
{
	return address ^ (interrupted ? INTERRUPTED : 0);
}

/* A site is in one of two neighbouring slots. This returns the first. */
static struct site *slots_for(struct site *cache, unsigned bits, uint64_t key)
{
	return &cache[2 * hash_to_bits(key, bits - 1)];
}

static struct code_range *range_slot(const struct rule_cache *rules, uint64_t address)
{
	return rules->ranges ?
		       &rules->ranges[hash_to_bits(address >> RANGE_SHIFT, rules->bits - 2)] :
		       NULL;
}

void rule_cache_init(struct rule_cache *rules, struct address_space *space)
{
	*rules =
		(struct rule_cache){ .space = space,
				     .cache = xcalloc_table(1UL << FIRST_BITS, sizeof(struct site)),
				     .bits = FIRST_BITS };
}

void rule_cache_deinit(struct rule_cache *rules)
{
	free(rules->cache);
	free(rules->ranges);
}

void rule_cache_prepare(struct rule_cache *rules)
{
	size_t count = 1UL << rules->bits;

	if (rules->bits == MOST_BITS || rules->evictions <= count / 16)
		return;
	struct site *cache = xcalloc_table(2 * count, sizeof(*cache));
	rules->bits++;
	for (const struct site *site = rules->cache; site < rules->cache + count; site++) {
		struct site *slots = slots_for(cache, rules->bits, site->key);

		if (site->epoch)
			slots[slots[0].epoch != 0] = *site;
	}
	rule_cache_deinit(rules);
	rules->cache = cache;
	rules->ranges = IS_X86_64 && rules->bits >= BITS_WITH_RANGES ?
				xcalloc_table(count / 2, sizeof(struct code_range)) :
				NULL;
	rules->evictions = 0;
}

void rule_cache_prefetch(const struct rule_cache *rules, uint64_t address, bool interrupted)
{
	prefetch_bytes(slots_for(rules->cache, rules->bits, site_key(address, interrupted)),
		       2 * sizeof(struct site));
	if (interrupted && rules->ranges)
		prefetch_bytes(range_slot(rules, address), sizeof(struct code_range));
}

static struct rule managed_rule(struct address_space *space, const struct code_range *range,
				uint64_t address, bool interrupted)
{
	uint8_t bytes[CODE_WINDOW];
	size_t len = interrupted ? MIN(sizeof(bytes), range->part.end - address) : 0;
	bool is_read = len && address_space_read_code(space, &range->code, address, bytes, len);

	return rule_from_unwind_codes(&range->part, address,
				      is_read ? cursor_over(bytes, len) : cursor_over(NULL, 0));
}

/*
 * To stop a thread for a GC, the runtime may hijack a method's return, so that it goes to a stub.
 * That stub's first push makes room for the true return address, but its call frame information
 * describes a function that was called, and so is one word off.
 */
static void correct_hijack_stub(const struct code *code, struct rule *rule)
{
	uint8_t bytes[HIJACK_WINDOW];

	if (rule->base != DWARF_RSP || rule->rbp || rule->offset < HIJACK_FRAME ||
	    !elf_file_read(code->image.elf, code->frame->function->offset, bytes, sizeof(bytes)) ||
	    !is_hijack_stub(bytes))
		return;
	rule->offset -= 8;
	/* The runtime stores the return address only after the stub has called it. */
	rule->inferred = true;
}

static struct rule native_rule(struct address_space *space, const struct code *code,
			       uint64_t address, bool interrupted)
{
	struct rule rule = rule_from_cfi(code->image.elf, address - !interrupted - code->bias);
	uint8_t bytes[9];

	correct_hijack_stub(code, &rule);
	/* A thread that is interrupted in sigreturn is within or just after those instructions. */
	for (size_t back = 0; rule.kind == RULE_NONE && back <= (interrupted ? sizeof(bytes) : 0);
	     back++) {
		if (address_space_read_code(space, code, address - back, bytes, sizeof(bytes)) &&
		    is_signal_return(cursor_over(bytes, sizeof(bytes))))
			rule.kind = RULE_SIGNAL;
	}
	if (rule.kind == RULE_NONE && function_is_entry(code->frame->function))
		rule.kind = RULE_ROOT;
	return rule.kind == RULE_NONE ?
		       rule_from_path_to_return(code->image.elf, address - code->bias) :
		       rule;
}

static struct rule find_rule(struct address_space *space, const struct code_range *range,
			     uint64_t address, bool interrupted)
{
	if (range->part.end)
		return managed_rule(space, range, address, interrupted);
	if (range->code.kind == CODE_NATIVE)
		return native_rule(space, &range->code, address, interrupted);
	return (struct rule){ .kind = range->code.kind == CODE_STUB ? RULE_STUB : RULE_NONE };
}

/*
 * Returns the code range that contains `address`: a cached one, or else `scratch`, which it fills
 * in. The range's `part.end` is 0 unless the code has unwind codes.
 */
static const struct code_range *find_range(struct rule_cache *rules, uint64_t address,
					   uint64_t time, bool final, struct code_range *scratch)
{
	struct code_range *slot = range_slot(rules, address);
	uint64_t key = address >> RANGE_SHIFT, epoch = address_space_epoch(rules->space);

	if (slot && slot->key == key && slot->epoch == epoch && slot->code.since <= time &&
	    address >= slot->part.start && address < slot->part.end)
		return slot;
	*scratch = (struct code_range){ .key = key,
					.epoch = epoch,
					.code = address_space_look_up(rules->space, address, time,
								      final) };
	const struct code *code = &scratch->code;
	if (!IS_X86_64 || !code->resolved || code->kind != CODE_MANAGED ||
	    !address_space_method_part(rules->space, code, address, &scratch->part))
		scratch->part.end = 0;
	else if (slot && code->cacheable && !code->provisional)
		*slot = *scratch;
	return scratch;
}

static struct site *fill_site(struct rule_cache *rules, struct site *site, uint64_t address,
			      bool interrupted, uint64_t time, bool final)
{
	uint64_t key = site_key(address, interrupted);
	struct code_range scratch;
	/* A call may be a function's last instruction, and then returns to the next function. */
	const struct code_range *range =
		find_range(rules, address - !interrupted, time, final, &scratch);
	const struct code *code = &range->code;

	if (!code->resolved)
		return NULL;
	if (!code->cacheable)
		site = &rules->uncached;
	else
		rules->evictions += site->epoch && site->key != key;
	*site = (struct site){ .key = key,
			       .epoch = range->epoch + 1,
			       .since = code->since,
			       .frame = address_space_place(rules->space, code, address,
							    !interrupted),
			       .kind = code->kind,
			       .provisional = code->provisional,
			       .cacheable = code->cacheable,
			       .follows_call = -1 };
	if (IS_X86_64)
		site->rule = find_rule(rules->space, range, address, interrupted);
	return site;
}

struct site *rule_cache_find(struct rule_cache *rules, uint64_t address, bool interrupted,
			     uint64_t time, bool final)
{
	uint64_t key = site_key(address, interrupted);
	struct site *site = slots_for(rules->cache, rules->bits, key);

	/* Take the slot that has the key, or else a free one, or else each of the two in turn. */
	if (site->key != key && site->epoch)
		site += site[1].key == key || !site[1].epoch || rules->evictions % 2;

	if (site->key == key && site->epoch == address_space_epoch(rules->space) + 1 &&
	    site->since <= time && (final || !site->provisional))
		return site;
	return fill_site(rules, site, address, interrupted, time, final);
}
