#include "clr/method_name.h"

#include <ctype.h>

#include "base/text.h"

#define MAX_DEPTH 24
#define MAX_OUTPUT 4000
#define SHARED_TYPE "__Canon"

typedef VEC(char *) name_list;

static void free_names(name_list *names)
{
	vec_each(name, names)
		free(*name);
	vec_free(names);
}

#define auto_names __attribute__((cleanup(free_names)))

static const struct {
	const char *csharp, *full, *in_signature;
} keywords[] = {
	{ "void", "Void", "void" },
	{ "bool", "Boolean", "bool" },
	{ "char", "Char", "wchar" },
	{ "sbyte", "SByte", "int8" },
	{ "byte", "Byte", "unsigned int8" },
	{ "short", "Int16", "int16" },
	{ "ushort", "UInt16", "unsigned int16" },
	{ "int", "Int32", "int32" },
	{ "uint", "UInt32", "unsigned int32" },
	{ "long", "Int64", "int64" },
	{ "ulong", "UInt64", "unsigned int64" },
	{ "float", "Single", "float32" },
	{ "double", "Double", "float64" },
	{ "nint", "IntPtr", "int" },
	{ "nuint", "UIntPtr", "unsigned int" },
	{ "string", "String", "string" },
	{ "object", "Object", "object" },
	{ "decimal", "Decimal", "decimal" },
	{ "TypedReference", "TypedReference", "refany" },
};

static inline bool accept(const char **text, const char *word)
{
	bool found = text_starts(*text, word);

	*text += found ? strlen(word) : 0;
	return found;
}

/* Returns the '>' that closes the '<' at `text`, or NULL. */
static const char *closing_angle(const char *text)
{
	for (int depth = 0; *text; text++) {
		depth += (*text == '<') - (*text == '>');
		if (!depth)
			return text;
	}
	return NULL;
}

/*
 * Appends the readable form of a type's or method's name. The C# compiler names what it generates
 * <Origin>kind__detail. For a class that only holds closures, this appends nothing and returns
 * false.
 */
static bool put_member(struct buf *out, const char *name, int depth)
{
	const char *close = *name == '<' && depth < MAX_DEPTH ? closing_angle(name) : NULL;

	if (close == name + 1 && close[1] == 'c')
		return false;
	if (!close || close == name + 1 || !close[1] || !strchr("bdg$", close[1])) {
		buf_text(out, name);
		return true;
	}
	auto_free char *origin = xstrndup(name + 1, close - name - 1);
	const char *detail = close + 2;
	put_member(out, origin, depth + 1);
	accept(&detail, "__");
	if (close[1] == 'g')
		buf_printf(out, ".%.*s", (int)strcspn(detail, "|"), detail);
	else if (close[1] == 'b')
		buf_printf(out, ".{lambda%s}",
			   strrchr(detail, '_') ? strrchr(detail, '_') + 1 : detail);
	return true;
}

/* Cuts "`2" off `name`, and returns the 2. */
static size_t cut_arity(char *name)
{
	char *tick = strrchr(name, '`');

	if (!tick || !isdigit((unsigned char)tick[1]))
		return 0;
	*tick = '\0';
	return strtoul(tick + 1, NULL, 10);
}

static void put_short_name(struct buf *out, const char *name)
{
	const char *rest = name;
	bool is_system = accept(&rest, "System.") && !strchr(rest, '.');

	for (size_t i = 0; is_system && i < ARRAY_SIZE(keywords); i++) {
		if (*rest == *keywords[i].full && strcmp(rest, keywords[i].full) == 0) {
			buf_text(out, keywords[i].csharp);
			return;
		}
	}
	const char *dot = memrchr(name, '.', strcspn(name, "<"));
	if (!put_member(out, dot ? dot + 1 : name, 0))
		buf_text(out, "{closure}");
}

/* Reads "Outer`1+Inner", one name at a time. */
static void read_nesting(const char **text, name_list *names)
{
	do {
		struct buf name = { 0 };
		for (;; (*text)++) {
			size_t len = strcspn(*text, "+[],&*\\");
			buf_bytes(&name, *text, len);
			*text += len;
			if (**text != '\\')
				break;
			*text += (*text)[1] != '\0';
			buf_u8(&name, **text);
		}
		vec_push(names, buf_string(&name));
	} while (accept(text, "+"));
}

static void put_arguments(struct buf *out, const name_list *arguments, size_t from, size_t count)
{
	size_t end = from + MIN(count, arguments->len - MIN(from, arguments->len));

	for (size_t i = from; i < end && out->len < MAX_OUTPUT; i++) {
		buf_text(out, i == from ? "<" : ", ");
		buf_text(out, arguments->at[i]);
		buf_text(out, i + 1 == end ? ">" : "");
	}
}

/*
 * Returns a name such as T, T1 or T2 for a generic argument that is not known. All reference types
 * share one body of code, so the runtime cannot say which one it is.
 */
static char *shared_parameter(char letter, size_t index, bool alone)
{
	return alone ? xstrndup(&letter, 1) : xasprintf("%c%zu", letter, index + 1);
}

static void read_full_type(const char **text, struct buf *out, name_list *arguments, int depth);

static void read_arguments(const char **text, name_list *arguments, int depth)
{
	if (**text != '[' || strchr("],*", (*text)[1]) || depth > MAX_DEPTH)
		return;
	(*text)++;
	do {
		auto_names name_list inner = { 0 };
		struct buf argument = { 0 };
		read_full_type(text, &argument, &inner, depth + 1);
		vec_push(arguments, buf_string(&argument));
	} while (accept(text, ","));
	accept(text, "]");
	for (size_t i = 0; i < arguments->len; i++) {
		if (strcmp(arguments->at[i], SHARED_TYPE) == 0) {
			free(arguments->at[i]);
			arguments->at[i] = shared_parameter('T', i, arguments->len == 1);
		}
	}
}

/*
 * Reads a full type name, and appends its readable form. Only the outermost type, at depth 0, keeps
 * its namespace.
 */
static void read_full_type(const char **text, struct buf *out, name_list *arguments, int depth)
{
	auto_names name_list names = { 0 };
	size_t used = 0, start = out->len;

	read_nesting(text, &names);
	read_arguments(text, arguments, depth);
	vec_each(name, &names) {
		size_t arity = cut_arity(*name), before = out->len;
		buf_text(out, before > start ? "." : "");
		if (depth && name == names.at)
			put_short_name(out, *name);
		else if (!put_member(out, *name, 0))
			out->len = before;
		put_arguments(out, arguments, used, arity);
		used += MIN(arity, arguments->len);
	}
	while (**text == '[' || **text == '*' || **text == '&') {
		size_t len = **text == '[' ? strcspn(*text, "]") : 0;
		len += (*text)[len] != '\0';
		buf_bytes(out, *text, len);
		*text += len;
	}
}

struct signature {
	const char *text;
	const name_list *type_arguments;
	int depth;
};

static void read_parameter(struct signature *s, struct buf *out);

static void read_list(struct signature *s, struct buf *out, const char *close)
{
	for (bool first = true; *s->text && !accept(&s->text, close); first = false) {
		if (!first && !accept(&s->text, ",")) {
			s->text = ""; /* not understood, so stop */
			break;
		}
		buf_text(out, first ? "" : ", ");
		read_parameter(s, out);
	}
}

static void read_class(struct signature *s, struct buf *out)
{
	const char *end = *s->text == '<' ? closing_angle(s->text) ?: s->text : s->text;

	end += strcspn(end, "<>,()[&* ");
	auto_free char *name = xstrndup(s->text, end - s->text);
	s->text = end;
	cut_arity(name);
	put_short_name(out, name);
	if (accept(&s->text, "<")) {
		buf_u8(out, '<');
		read_list(s, out, ">");
		buf_u8(out, '>');
	}
}

static void read_generic_parameter(struct signature *s, struct buf *out)
{
	bool of_method = accept(&s->text, "!");
	char *end;
	size_t index = strtoul(s->text, &end, 10);
	bool known = !of_method && index < s->type_arguments->len;
	auto_free char *letter =
		known ? NULL :
			shared_parameter(of_method && s->type_arguments->len ? 'U' : 'T', index,
					 !index);

	s->text = end;
	buf_text(out, known ? s->type_arguments->at[index] : letter);
}

static void read_primitive(struct signature *s, struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		const char *rest = s->text;
		if (accept(&rest, keywords[i].in_signature) && !isalnum((unsigned char)*rest)) {
			s->text = rest;
			buf_text(out, keywords[i].csharp);
			return;
		}
	}
	s->text += strcspn(s->text, ",)>[&*"); /* such as the bare address of a type */
	buf_u8(out, '?');
}

static void read_function_pointer(struct signature *s, struct buf *out)
{
	for (int depth = 0; *s->text;) {
		char c = *s->text++;
		depth += (c == '(') - (c == ')');
		if (c == ')' && !depth)
			break;
	}
	buf_text(out, "delegate*");
}

static void skip_modifiers(struct signature *s)
{
	while (accept(&s->text, "required_modifier ") || accept(&s->text, "optional_modifier ")) {
		s->text += strcspn(s->text, " ");
		accept(&s->text, " ");
	}
}

static void read_parameter(struct signature *s, struct buf *out)
{
	auto_vec struct buf type = { 0 };

	if (++s->depth > MAX_DEPTH || out->len > MAX_OUTPUT)
		s->text = "";
	skip_modifiers(s);
	if (accept(&s->text, "class ") || accept(&s->text, "value class "))
		read_class(s, &type);
	else if (accept(&s->text, "!"))
		read_generic_parameter(s, &type);
	else if (accept(&s->text, "fnptr"))
		read_function_pointer(s, &type);
	else
		read_primitive(s, &type);
	for (; *s->text && strchr("[*&", *s->text); s->text += *s->text != '\0') {
		if (*s->text == '&') {
			buf_text(out, "ref ");
			continue;
		}
		buf_u8(&type, *s->text);
		if (*s->text == '*')
			continue;
		for (; *s->text && *s->text != ']'; s->text++)
			buf_text(&type, *s->text == ',' ? "," : "");
		buf_u8(&type, ']');
	}
	buf_bytes(out, type.at, type.len);
	s->depth--;
}

char *clr_method_name(const char *type, const char *method, const char *signature)
{
	auto_names name_list arguments = { 0 };
	struct buf out = { 0 };
	const char *parameters = strstr(signature, "  (");

	if (strcmp(type, "dynamicClass") != 0)
		read_full_type(&type, &out, &arguments, 0);
	buf_text(&out, out.len ? "." : "");
	if (!put_member(&out, method, 0))
		buf_text(&out, method);
	buf_u8(&out, '(');
	if (parameters)
		read_list(&(struct signature){ parameters + 3, &arguments, 0 }, &out, ")");
	buf_u8(&out, ')');
	char *name = buf_string(&out);
	return xrealloc(name, out.len + 1);
}

bool clr_is_state_machine(const char *type, const char *method)
{
	const char *nested =
		strcmp(method, "MoveNext") == 0 ? memrchr(type, '+', strcspn(type, "[")) : NULL;

	return nested && nested[1] == '<' && strstr(nested, ">d");
}

char *clr_type_name(const char *type)
{
	auto_names name_list arguments = { 0 };
	struct buf out = { 0 };

	read_full_type(&type, &out, &arguments, 0);
	return buf_string(&out);
}
