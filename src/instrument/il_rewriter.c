/* ECMA-335 has the formats: II.25.4 for a method's body, and II.23.2 for signatures. */
#include "instrument/il_rewriter.h"

#include "symbols/il_opcodes.h"

#define MALFORMED "its IL is malformed"
#define NOT_AN_INSTRUCTION UINT32_MAX
#define MAX_LOCALS 0xfffe
#define MAX_CLAUSES 100000
#define PROBE_STACK_DEPTH 4

enum {
	HEADER_TINY = 2,
	HEADER_FAT = 3,
	HEADER_HAS_SECTIONS = 8,
	HEADER_ZEROES_LOCALS = 0x10,
	FAT_HEADER_SIZE = 12
};
enum { SECTION_CLAUSES = 1, SECTION_FAT = 0x40, SECTION_HAS_NEXT = 0x80 };
enum { CLAUSE_FILTER = 1, CLAUSE_FAULT = 4 };
enum { SIGNATURE_VARARG = 5, SIGNATURE_LOCALS = 7 };
enum { ELEMENT_VOID = 0x01, ELEMENT_INT64 = 0x0a };
enum { LOCAL_START, LOCAL_DURATION, LOCAL_RESULT };

static const char *parse_clauses(struct cursor *c, struct il_method *method)
{
	for (bool has_next = true; has_next;) {
		cursor_take(c, -c->pos % 4);

		uint32_t header = cursor_u32(c);
		bool is_fat = header & SECTION_FAT;
		size_t size = is_fat ? header >> 8 : (uint8_t)(header >> 8),
		       offset = is_fat ? 4 : 2, length = is_fat ? 4 : 1;

		if ((header & ~(SECTION_FAT | SECTION_HAS_NEXT) & 0xff) != SECTION_CLAUSES)
			return c->failed ? MALFORMED : "it has a section of an unknown kind";
		/* Some compilers leave the section's header out of its size. */
		for (size_t count = size / (is_fat ? 24 : 12); count && !c->failed; count--) {
			struct il_clause clause = { .kind = cursor_uint(c, offset) };

			clause.try_start = cursor_uint(c, offset);
			clause.try_size = cursor_uint(c, length);
			clause.handler_start = cursor_uint(c, offset);
			clause.handler_size = cursor_uint(c, length);
			clause.type_or_filter = cursor_u32(c);
			if (method->clauses.len == MAX_CLAUSES)
				return "it has too many exception clauses";
			vec_push(&method->clauses, clause);
		}
		has_next = header & SECTION_HAS_NEXT;
	}
	return c->failed ? MALFORMED : NULL;
}

const char *il_method_parse(struct cursor body, struct il_method *ret)
{
	uint32_t flags = cursor_u8(&body), size = flags >> 2;
	bool is_fat = (flags & 3) == HEADER_FAT;

	*ret = (struct il_method){ .max_stack = 8 };
	if (is_fat) {
		body.failed |= cursor_u8(&body) >> 4 != FAT_HEADER_SIZE / 4;
		ret->zeroes_locals = flags & HEADER_ZEROES_LOCALS;
		ret->max_stack = cursor_u16(&body);
		size = cursor_u32(&body);
		ret->locals_token = cursor_u32(&body);
	}
	ret->code = cursor_split(&body, size);
	if (body.failed || !size || (!is_fat && (flags & 3) != HEADER_TINY))
		return MALFORMED;
	if (size > MAX_IL_CODE_BYTES)
		return "its IL is larger than 1,048,576 bytes";
	return is_fat && flags & HEADER_HAS_SECTIONS ? parse_clauses(&body, ret) : NULL;
}

static void put_number(struct buf *out, uint32_t number)
{
	if (number < 0x80)
		buf_u8(out, number);
	else if (number < 0x4000)
		buf_u16(out, __builtin_bswap16(number | 0x8000));
	else
		buf_u32(out, __builtin_bswap32(number | 0xc0000000));
}

const char *il_extend_locals(struct cursor method_signature, struct cursor old_locals,
			     struct buf *out, struct il_locals *ret)
{
	bool is_vararg = (cursor_peek(method_signature, 0, 1) & 0xf) == SIGNATURE_VARARG;
	struct cursor result = ecma_return_type(method_signature);

	old_locals.failed |= old_locals.len && cursor_u8(&old_locals) != SIGNATURE_LOCALS;

	uint32_t count = old_locals.len ? ecma_read_number(&old_locals) : 0;
	size_t types_start = old_locals.pos;

	/* A signature may have bytes after its last type, and the new types have to come before
	 * those. */
	for (uint32_t i = 0; i < count && !old_locals.failed; i++)
		ecma_skip_type(&old_locals);
	if (is_vararg)
		return "it takes a variable number of arguments";
	if (result.failed || old_locals.failed)
		return "it has a type that dntrace cannot read";
	if (count > MAX_LOCALS - LOCAL_RESULT - 1)
		return "it has no room for more locals";
	*ret = (struct il_locals){ .first_new = count, .has_result = *result.data != ELEMENT_VOID };
	buf_u8(out, SIGNATURE_LOCALS);
	put_number(out, count + LOCAL_RESULT + ret->has_result);
	buf_bytes(out, old_locals.data + types_start, old_locals.pos - types_start);
	buf_u8(out, ELEMENT_INT64);
	buf_u8(out, ELEMENT_INT64);
	buf_bytes(out, result.data, ret->has_result ? result.len : 0);
	return NULL;
}

/* The four bytes at `position` are to hold the distance from `from` to the old offset `target`. */
struct jump {
	uint32_t position, from;
	int64_t target;
};

struct rewriter {
	const struct il_method *method;
	const struct il_locals *locals;
	const struct il_probes *probes;
	struct buf code;
	/* By old offset. The end of the old code has an entry too. */
	uint32_t *new_offsets;
	VEC(struct jump) jumps;
	VEC(uint32_t) returns; /* the positions of the distances of the jumps that replace `ret` */
};

static void put_opcode(struct buf *code, uint16_t opcode)
{
	if (opcode >= IL_LONG)
		buf_u8(code, IL_LONG >> 8);
	buf_u8(code, opcode);
}

static void put_local(struct rewriter *r, uint16_t opcode, unsigned local)
{
	put_opcode(&r->code, opcode);
	buf_u16(&r->code, r->locals->first_new + local);
}

static void put_constant(struct rewriter *r, uint64_t value)
{
	put_opcode(&r->code, IL_LDC_I8);
	buf_u64(&r->code, value);
}

static void put_call(struct rewriter *r, struct il_probe probe)
{
	put_constant(r, probe.address);
	put_opcode(&r->code, IL_CONV_I);
	put_opcode(&r->code, IL_CALLI);
	buf_u32(&r->code, probe.signature_token);
}

/* Returns the position of the jump's distance, for aim_here(). */
static uint32_t put_forward_jump(struct rewriter *r, uint16_t opcode)
{
	put_opcode(&r->code, opcode);
	buf_u32(&r->code, 0);
	return r->code.len - 4;
}

static void aim_here(struct rewriter *r, uint32_t position)
{
	buf_patch(&r->code, position, r->code.len - position - 4, 4);
}

static void put_leave_probe(struct rewriter *r, uint64_t key)
{
	put_constant(r, key);
	put_local(r, IL_LDLOC, LOCAL_START);
	put_call(r, r->probes->leave);
	put_local(r, IL_STLOC, LOCAL_DURATION);
	if (!r->probes->report.address)
		return;
	put_local(r, IL_LDLOC, LOCAL_DURATION);

	uint32_t skip = put_forward_jump(r, IL_BRFALSE);

	put_constant(r, key);
	put_local(r, IL_LDLOC, LOCAL_START);
	put_local(r, IL_LDLOC, LOCAL_DURATION);
	put_call(r, r->probes->report);
	aim_here(r, skip);
}

/* Copies the `count` distances of a branch or a switch, which ended at the old offset `end`. */
static void copy_jumps(struct rewriter *r, struct cursor distances, size_t count, size_t end)
{
	uint32_t from = r->code.len + 4 * count;
	bool is_short = distances.len == 1;

	while (count--) {
		int64_t distance =
			is_short ? (int8_t)cursor_u8(&distances) : (int32_t)cursor_u32(&distances);

		vec_push(&r->jumps, (struct jump){ r->code.len, from, (int64_t)end + distance });
		buf_u32(&r->code, 0);
	}
}

/* Every short branch becomes a long one, so that no distance can outgrow its instruction. */
static const char *copy_instruction(struct rewriter *r, struct il_instruction instruction,
				    size_t end)
{
	uint16_t opcode = il_long_form(instruction.opcode);

	if (!il_is_defined(opcode))
		return "it has an instruction that dntrace does not know";
	/* A tail call cannot stand in a try block, and a plain call in its place could overflow the
	 * stack. */
	if (opcode == IL_TAIL || opcode == IL_JMP)
		return "it makes an explicit tail call, after which no probe can run";
	if (opcode == IL_RET) {
		if (r->locals->has_result)
			put_local(r, IL_STLOC, LOCAL_RESULT);
		vec_push(&r->returns, put_forward_jump(r, IL_LEAVE));
		return NULL;
	}
	put_opcode(&r->code, opcode);
	if (opcode == IL_SWITCH) {
		uint32_t count = cursor_u32(&instruction.operand);

		buf_u32(&r->code, count);
		copy_jumps(r, instruction.operand, count, end);
	} else if (il_effect_of(opcode) == IL_BRANCHES) {
		copy_jumps(r, instruction.operand, 1, end);
	} else {
		buf_bytes(&r->code, instruction.operand.data, instruction.operand.len);
	}
	return NULL;
}

static bool falls_through(uint16_t opcode)
{
	opcode = il_long_form(opcode);
	return opcode != IL_RET && opcode != IL_BR && opcode != IL_LEAVE && opcode != IL_THROW &&
	       opcode != IL_RETHROW && opcode != IL_ENDFINALLY;
}

static uint32_t new_offset(const struct rewriter *r, int64_t old)
{
	return old >= 0 && old <= (int64_t)r->method->code.len ? r->new_offsets[old] :
								 NOT_AN_INSTRUCTION;
}

static const char *copy_body(struct rewriter *r, struct il_rewritten *out)
{
	struct cursor c = r->method->code;
	struct il_instruction instruction = { 0 };

	while (cursor_left(&c)) {
		/* The enter probe counts as a part of the first instruction. */
		vec_push(&out->map, (struct il_moved){ c.pos, c.pos ? r->code.len : 0, true });
		r->new_offsets[c.pos] = r->code.len;
		instruction = il_read_instruction(&c);

		const char *refusal =
			c.failed ? MALFORMED : copy_instruction(r, instruction, c.pos);

		if (refusal)
			return refusal;
	}
	if (falls_through(instruction.opcode))
		return "its last instruction runs past its end";
	vec_each(jump, &r->jumps) {
		if (new_offset(r, jump->target) == NOT_AN_INSTRUCTION)
			return MALFORMED;
		buf_patch(&r->code, jump->position, new_offset(r, jump->target) - jump->from, 4);
	}
	r->new_offsets[c.len] = r->code.len;
	return NULL;
}

static bool move_range(const struct rewriter *r, uint32_t *start, uint32_t *size)
{
	uint32_t end = new_offset(r, (int64_t)*start + *size);

	*start = new_offset(r, *start);
	*size = end - *start;
	return *start != NOT_AN_INSTRUCTION && end != NOT_AN_INSTRUCTION;
}

/* An inner clause has to come before an outer one, so `own` is the last. */
static const char *put_clauses(const struct rewriter *r, struct il_clause own, struct buf *out)
{
	_Static_assert(sizeof(own) == 24, "a clause has the layout of a fat one");
	while (out->len % 4)
		buf_u8(out, 0);
	buf_u32(out, SECTION_CLAUSES | SECTION_FAT |
			     (4 + (r->method->clauses.len + 1) * sizeof(own)) << 8);
	vec_each(old, &r->method->clauses) {
		struct il_clause clause = *old;

		if (clause.kind & CLAUSE_FILTER)
			clause.type_or_filter = new_offset(r, clause.type_or_filter);
		if (!move_range(r, &clause.try_start, &clause.try_size) ||
		    !move_range(r, &clause.handler_start, &clause.handler_size) ||
		    clause.type_or_filter == NOT_AN_INSTRUCTION)
			return MALFORMED;
		buf_bytes(out, &clause, sizeof(clause));
	}
	buf_bytes(out, &own, sizeof(own));
	return NULL;
}

static const char *rewrite(struct rewriter *r, struct il_rewritten *out)
{
	struct il_clause own = { .kind = CLAUSE_FAULT };

	put_constant(r, r->probes->key);
	put_call(r, r->probes->enter);
	put_local(r, IL_STLOC, LOCAL_START);
	own.try_start = r->code.len;
	/* With this, a loop or a try block at the old start does not share the start of ours. */
	put_opcode(&r->code, IL_NOP);

	const char *refusal = copy_body(r, out);

	if (refusal)
		return refusal;
	own.handler_start = r->code.len;
	own.try_size = own.handler_start - own.try_start;
	put_leave_probe(r, r->probes->key | PROBE_THREW);
	put_opcode(&r->code, IL_ENDFINALLY);
	own.handler_size = r->code.len - own.handler_start;
	vec_each(position, &r->returns)
		aim_here(r, *position);
	put_leave_probe(r, r->probes->key);
	if (r->locals->has_result)
		put_local(r, IL_LDLOC, LOCAL_RESULT);
	put_opcode(&r->code, IL_RET);

	buf_u16(&out->body, HEADER_FAT | HEADER_HAS_SECTIONS |
				    (r->method->zeroes_locals ? HEADER_ZEROES_LOCALS : 0) |
				    FAT_HEADER_SIZE / 4 << 12);
	buf_u16(&out->body, MAX(r->method->max_stack, PROBE_STACK_DEPTH));
	buf_u32(&out->body, r->code.len);
	buf_u32(&out->body, r->locals->token);
	buf_bytes(&out->body, r->code.at, r->code.len);
	return put_clauses(r, own, &out->body);
}

const char *il_add_probes(const struct il_method *method, const struct il_locals *locals,
			  const struct il_probes *probes, struct il_rewritten *out)
{
	size_t size = (method->code.len + 1) * sizeof(uint32_t);
	struct rewriter r = { .method = method,
			      .locals = locals,
			      .probes = probes,
			      .new_offsets = memset(xmalloc(size), 0xff, size) };
	const char *refusal = rewrite(&r, out);

	free(r.new_offsets);
	vec_free(&r.code);
	vec_free(&r.jumps);
	vec_free(&r.returns);
	return refusal;
}

void il_rewritten_deinit(struct il_rewritten *rewritten)
{
	vec_free(&rewritten->body);
	vec_free(&rewritten->map);
}
