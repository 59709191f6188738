#include "analysis/event_filter.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "trace/values.h"

static struct error *add_conditions(struct event_filter *f, const char *list, const char *relations)
{
	auto_free char *copy = xstrdup(list);

	for (char *rest = copy, *item; (item = text_next_item(&rest, ","));) {
		size_t len = strcspn(item, relations);
		if (!len || !item[len] || (item[len] == ':' && strchr(item + len + 1, ':')))
			return error_with(STATUS_ARGUMENT, "'%s' is not of the form field%cvalue",
					  item, *relations);
		char relation = item[len] == ':' ? '=' : item[len], *end;
		item[len] = '\0';
		char *value = text_trim(item + len + 1);
		strtold(value, &end);
		if (strchr("<>", relation) && (*end || end == value))
			return error_with(STATUS_ARGUMENT, "%c needs a number, not '%s'", relation,
					  value);
		vec_push(&f->conditions,
			 (struct condition){ xstrdup(text_trim(item)), xstrdup(value), relation });
	}
	return NULL;
}

struct error *event_filter_from_parts(struct event_filter *f, const char *provider,
				      const char *event, const char *filter)
{
	auto_free char *provider_copy = xstrdup(provider);
	auto_free char *event_copy = xstrdup(event ?: "");

	event = text_unquote(event_copy);
	f->provider = xstrdup(text_unquote(provider_copy));
	f->event = *event ? xstrdup(event) : NULL;
	if (strpbrk(event, ",;|"))
		return error_with(STATUS_ARGUMENT, "'%s' is a list, where one event's name belongs",
				  event);
	if (!*f->provider)
		return error_with(STATUS_ARGUMENT, "an event needs the name of its provider");
	return add_conditions(f, filter ?: "", ":");
}

struct error *event_filter_parse(struct event_filter *f, const char *text)
{
	auto_free char *copy = xstrdup(text);
	char *filter = copy, *event = strsep(&filter, ":");
	const char *provider = strsep(&event, "/");

	TRY(event_filter_from_parts(f, provider, event, NULL));
	return add_conditions(f, filter ?: "", "=<>~");
}

/*
 * Whether `wanted` names the event `name`. It also accepts TraceEvent's spelling, which users of
 * dotnet-trace know: GC/Start for GCStart.
 */
static bool is_named(const char *name, const char *wanted)
{
	if (strcasecmp(wanted, "Exception/Start") == 0 && strcmp(name, "ExceptionThrown") == 0)
		return true;
	for (; *wanted; wanted++) {
		if (tolower((unsigned char)*wanted) == tolower((unsigned char)*name))
			name++;
		else if (*wanted != '/')
			return false;
	}
	return !*name;
}

static bool holds(const struct condition *condition, const char *text)
{
	char *text_end, *value_end;

	if (condition->relation == '~')
		return fnmatch(condition->value, text, FNM_CASEFOLD) == 0;
	long double actual = strtold(text, &text_end),
		    wanted = strtold(condition->value, &value_end);
	if (text_end > text && !*text_end && value_end > condition->value && !*value_end)
		return condition->relation == '=' ? actual == wanted :
		       condition->relation == '<' ? actual < wanted :
						    actual > wanted;
	bool is_boolean = strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
	return condition->relation == '=' &&
	       (is_boolean ? strcasecmp : strcmp)(text, condition->value) == 0;
}

static bool record_meets(struct event_filter *f, const struct record *record,
			 const struct condition *condition)
{
	struct field_reader reader = field_reader_of(record);

	schema_each_field(field, record->schema) {
		size_t start = reader.c.pos;
		f->text.len = 0;
		value_put_text(field, &reader, &f->text);
		if (strcasecmp(field->name, condition->field) != 0)
			continue;
		if (reader.c.failed)
			return false;
		if (field->type != FIELD_TIME)
			return holds(condition, buf_string(&f->text));
		/* A time matches as it is shown, and also as its number of ticks. */
		auto_free char *ticks =
			xasprintf("%lu", cursor_peek(reader.c, start, sizeof(uint64_t)));
		return holds(condition, buf_string(&f->text)) || holds(condition, ticks);
	}
	f->missing_field = f->event ? condition->field : NULL;
	return false;
}

bool event_filter_matches(struct event_filter *f, const struct record *record)
{
	const struct schema *schema = record->schema;
	uint8_t *match = vec_slot(&f->schema_matches, schema->index);

	if (!*match)
		*match = 1 + (strcasecmp(schema->provider, f->provider) == 0 &&
			      (!f->event || is_named(schema->name, f->event)));
	if (*match != 2)
		return false;
	vec_each(condition, &f->conditions) {
		if (!record_meets(f, record, condition))
			return false;
	}
	return true;
}

void event_filter_deinit(struct event_filter *f)
{
	vec_each(condition, &f->conditions) {
		free(condition->field);
		free(condition->value);
	}
	vec_free(&f->conditions);
	vec_free(&f->schema_matches);
	vec_free(&f->text);
	free(f->provider);
	free(f->event);
}
