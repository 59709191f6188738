#include "symbols/il_body.h"

#include "base/target_file.h"
#include "symbols/ecma.h"
#include "symbols/il_opcodes.h"
#include "symbols/pe_debug.h"

#define USUAL_BODY KIB
#define MAX_IL_BYTES MIB
#define SMALL_MAP 200

void il_bodies_open(struct il_bodies *bodies, int fd, uint64_t start, const char *pdb_id)
{
	auto_close_target_file int owned = fd;
	auto_pe_debug struct pe_debug debug = { 0 };
	auto_vec struct buf metadata = { 0 };
	struct ecma ecma;

	if (owned < 0 || !pe_open(&bodies->pe, owned, start))
		return;
	pe_debug_read(&bodies->pe, &debug);
	if (strcmp(debug.id, pdb_id) != 0 ||
	    !ecma_open(&ecma, pe_load(&bodies->pe, bodies->pe.metadata, &metadata))) {
		pe_close(&bodies->pe);
		return;
	}
	for (uint32_t row = 1; row <= ecma_method_count(&ecma); row++)
		vec_push(&bodies->addresses, ecma_cell(&ecma, ECMA_METHOD_DEF, row, 0));
	bodies->enter_scope = ecma_find_member(&ecma, "EnterScope");
	bodies->is_open = true;
	take_fd(&owned);
}

void il_bodies_read(const struct il_bodies *bodies, uint32_t token, struct buf *out)
{
	uint32_t row = token - METHOD_TOKEN - 1,
		 rva = row < bodies->addresses.len ? bodies->addresses.at[row] : 0;
	uint8_t header[USUAL_BODY];
	/* One read gets most bodies whole, but fails near the end of the section. */
	bool has_more = rva && pe_read(&bodies->pe, rva, header, sizeof(header));

	out->len = 0;
	if (!has_more && (!rva || !pe_read(&bodies->pe, rva, header, 8)))
		return;

	bool is_tiny = (header[0] & 3) == 2;
	struct pe_range code = { rva + (is_tiny ? 1 : 4 * (header[1] >> 4)),
				 is_tiny ? header[0] >> 2 :
					   cursor_peek(cursor_over(header, sizeof(header)), 4, 4) };

	if (has_more && code.size <= sizeof(header) - (code.rva - rva))
		buf_bytes(out, header + (code.rva - rva), code.size);
	else if (code.size <= MAX_IL_BYTES)
		out->len = pe_load(&bodies->pe, code, out).len;
}

void il_bodies_close(struct il_bodies *bodies)
{
	if (bodies->is_open) {
		int fd = bodies->pe.fd;

		pe_close(&bodies->pe);
		target_file_close(&fd);
	}
	vec_free(&bodies->addresses);
	*bodies = (struct il_bodies){ 0 };
}

/* What a stretch of IL holds. The offsets are -1 where it has none. */
struct stretch {
	int32_t first_call; /* before any branch */
	int32_t last_call;  /* after any branch */
	bool has_call, may_call;
};

static struct stretch scan(struct cursor il, int32_t start, int32_t end)
{
	struct stretch s = { .first_call = -1, .last_call = -1 };
	bool has_branched = false;

	for (il = cursor_at(il, start); il.pos < (size_t)end && cursor_left(&il);) {
		int32_t offset = (int32_t)il.pos;
		enum il_effect effect = il_effect_of(il_read_instruction(&il).opcode);

		has_branched |= effect == IL_BRANCHES;
		s.may_call |= effect >= IL_MAY_CALL;
		s.has_call |= effect == IL_CALLS;
		if (effect == IL_CALLS && s.first_call < 0 && !has_branched)
			s.first_call = offset;
		if (effect == IL_CALLS || effect == IL_BRANCHES)
			s.last_call = effect == IL_CALLS ? offset : -1;
	}
	return s;
}

/* These two return the nearest IL offset that the map has, before or after `il`. */
static int32_t mapped_before(const struct il_map *map, int32_t il)
{
	int32_t best = -1;

	for (uint32_t i = 0; i < map->count; i++)
		best = map->ranges[i].il < il ? MAX(best, map->ranges[i].il) : best;
	return best < 0 ? il : best;
}

static int32_t mapped_after(const struct il_map *map, int32_t il)
{
	int32_t best = INT32_MAX;

	for (uint32_t i = 0; i < map->count; i++)
		best = map->ranges[i].il > il ? MIN(best, map->ranges[i].il) : best;
	return best;
}

/* Returns the offset of the method's only statement that makes a call, or -1. */
static int32_t only_calling_statement(const struct il_map *map, struct cursor il)
{
	int32_t found = -1;

	for (int32_t start = 0, end; start != INT32_MAX; start = end) {
		end = mapped_after(map, start);

		struct stretch statement = scan(il, start, end);

		if (statement.has_call && found >= 0)
			return -1;
		if (statement.has_call)
			found = statement.first_call < 0 ? start : statement.first_call;
	}
	return found;
}

/*
 * Code without an offset is mostly that of an inlined call. If the statement before it makes no
 * call, its blocks have been moved, and it belongs before the statement that it runs into.
 */
static int32_t owner_of_unmapped(const struct il_map *map, uint32_t index, struct cursor il)
{
	int32_t before = map->ranges[index].il;

	if (scan(il, before, mapped_after(map, before)).has_call)
		return before;

	int32_t next = index + 1 < map->count ? map->ranges[index + 1].il : 0;
	int32_t call = scan(il, mapped_before(map, next), next).last_call;

	if (call < 0 && map->count <= SMALL_MAP)
		call = only_calling_statement(map, il);
	/* What follows the return is no part of it. */
	return call >= 0 || cursor_peek(il, before, 1) == IL_RET ? call : before;
}

int32_t il_offset_of_range(const struct il_map *map, uint32_t index, bool is_call, struct cursor il)
{
	const struct il_range *range = &map->ranges[index];

	if (!il.len)
		return range->il;

	int32_t offset = range->is_unmapped ? owner_of_unmapped(map, index, il) : range->il;

	if (!is_call || offset != range->il)
		return offset;

	struct stretch own = scan(il, offset, mapped_after(map, offset));
	int32_t call = own.may_call ? own.first_call :
				      scan(il, mapped_before(map, offset), offset).last_call;

	return call < 0 ? offset : call;
}
