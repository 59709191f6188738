#include "instrument/method_pattern.h"

#include <ctype.h>
#include <fnmatch.h>

/*
 * Returns the form in which names and patterns are compared. It has "." for "+" and "::", and lacks
 * what reports and metadata add to a name: parameters, type arguments and the arity after "`".
 */
static char *normalize(const char *text)
{
	struct buf out = { 0 };
	int depth = 0;

	for (const char *at = text; *at && *at != '('; at++) {
		/* A name that the compiler has made starts with "<", as in <Main>$. */
		if (depth || (*at == '<' && at > text &&
			      (isalnum((unsigned char)at[-1]) || at[-1] == '_'))) {
			depth += (*at == '<') - (*at == '>');
		} else if (*at == '`') {
			at += strspn(at + 1, "0123456789");
		} else {
			at += at[0] == ':' && at[1] == ':';
			buf_u8(&out, *at == '+' || *at == ':' ? '.' : *at);
		}
	}
	return buf_string(&out);
}

void method_patterns_add(method_pattern_list *patterns, const char *text)
{
	const char *mark = text + strcspn(text, "!([<");
	bool has_assembly = *mark == '!';

	vec_push(patterns, (struct method_pattern){
				   .assembly = has_assembly ? xstrndup(text, mark - text) : NULL,
				   .name = normalize(has_assembly ? mark + 1 : text) });
}

void method_patterns_deinit(method_pattern_list *patterns)
{
	vec_each(pattern, patterns) {
		free(pattern->assembly);
		free(pattern->name);
	}
	vec_free(patterns);
}

static bool matches_assembly(const struct method_pattern *pattern, const char *assembly)
{
	return !pattern->assembly || fnmatch(pattern->assembly, assembly, 0) == 0;
}

/* A pattern may leave out any leading parts of the name. */
static bool matches_name(const char *pattern, const char *name)
{
	size_t literal = strcspn(pattern, "*?[\\");

	for (const char *tail = name; tail;
	     tail = strchr(tail, '.') ? strchr(tail, '.') + 1 : NULL) {
		if (strncmp(pattern, tail, literal) == 0 && fnmatch(pattern, tail, 0) == 0)
			return true;
	}
	return false;
}

bool method_patterns_match(method_pattern_list *patterns, const char *assembly, const char *name)
{
	auto_free char *normal = normalize(name);
	bool any = false;

	vec_each(pattern, patterns) {
		if (matches_assembly(pattern, assembly) && matches_name(pattern->name, normal))
			any = pattern->has_matched = true;
	}
	return any;
}

void method_patterns_search(method_pattern_list *patterns, const struct ecma *ecma,
			    void (*visit)(void *context, uint32_t row, const char *name),
			    void *context)
{
	const char *assembly = ecma_assembly_name(ecma);
	auto_vec struct buf name = { 0 };
	bool may_match = false;

	vec_each(pattern, patterns)
		may_match |= matches_assembly(pattern, assembly);
	for (uint32_t row = 1; may_match && row <= ecma_method_count(ecma); row++) {
		name.len = 0;
		ecma_put_declaring_type(ecma, row, &name);
		buf_u8(&name, '.');
		buf_text(&name, ecma_method_name(ecma, row));
		if (method_patterns_match(patterns, assembly, buf_string(&name)))
			visit(context, row, buf_string(&name));
	}
}
