#include "cli/response_file.h"

#include "base/config.h"
#include "base/text.h"

#define MAX_DEPTH 16
#define MAX_TOTAL_SIZE MIB
#define NO_BREAK_SPACE "\u00a0"

struct expansion {
	word_list *words;
	size_t bytes_read;
	int depth;
	bool is_in_command;
};

static struct error *add_word(struct expansion *e, const char *word);

/* Returns the length of the white space character at `text`, or 0. */
static size_t space_at(const char *text)
{
	return text_starts(text, NO_BREAK_SPACE) ? strlen(NO_BREAK_SPACE) :
						   *text && strchr(" \t\v\f", *text);
}

static const char *skip_spaces(const char *text)
{
	while (space_at(text))
		text += space_at(text);
	return text;
}

/* Whether `word` is a provider, up to the value of an argument: Name:Keywords:Level:key= */
static bool reaches_provider_value(const char *word)
{
	for (int colons = 0; word && colons < 3; colons++)
		word = strchr(word, ':') ? strchr(word, ':') + 1 : NULL;
	return word && strchr(word, '=');
}

/*
 * Reads the word at `*line`, and steps past it. dotnet-trace drops all quotes, which splits a
 * provider's argument such as Spec="a;b". Those quotes are kept here, for the provider's parser.
 */
static struct error *read_word(const struct expansion *e, const char **line, struct buf *word)
{
	const char *at = *line;

	while (*at && !space_at(at)) {
		if (*at != '"') {
			buf_u8(word, *at++);
			continue;
		}
		const char *end = strchr(at + 1, '"');
		if (!end)
			return error_new("a quote is not closed");
		bool is_whole_word = at == *line;
		size_t dropped = e->is_in_command || !reaches_provider_value(buf_string(word));
		buf_bytes(word, at + dropped, end + 1 - at - 2 * dropped);
		at = end + 1;
		if (is_whole_word)
			break;
	}
	*line = at;
	return NULL;
}

static struct error *add_line(struct expansion *e, const char *line)
{
	line = skip_spaces(line);
	if (*line == '#')
		return NULL;
	for (; *line; line = skip_spaces(line)) {
		auto_vec struct buf word = { 0 };
		TRY(read_word(e, &line, &word));
		TRY(add_word(e, buf_string(&word)));
	}
	return NULL;
}

static struct error *add_file(struct expansion *e, const char *path)
{
	auto_free char *text = NULL;
	struct error *err = config_read(path, &text);

	if (err)
		return error_remedy(err,
				    "@%s names a file of options; if a file's own name starts "
				    "with @, put ./ before it",
				    path);
	e->bytes_read += strlen(text);
	if (e->bytes_read > MAX_TOTAL_SIZE)
		return error_new("the response files are over the limit of 1 MiB in all");
	if (++e->depth > MAX_DEPTH)
		return error_new("%s includes itself, or is nested over %d deep", path, MAX_DEPTH);
	const char *rest = text;
	for (int number = 1; *rest; number++) {
		auto_free char *line = text_next_line(&rest);
		err = add_line(e, line);
		if (err)
			return e->depth > MAX_DEPTH ? err : error_wrap(err, "%s:%d", path, number);
	}
	e->depth--;
	return NULL;
}

static struct error *add_word(struct expansion *e, const char *word)
{
	if (!e->is_in_command && word[0] == '@' && word[1])
		return add_file(e, word + 1);
	e->is_in_command |= strcmp(word, "--") == 0;
	vec_push(e->words, xstrdup(word));
	return NULL;
}

struct error *response_files_expand(char *const *argv, word_list *out)
{
	struct expansion e = { .words = out };

	for (; *argv; argv++) {
		struct error *err = add_word(&e, *argv);
		if (err)
			return error_status(err, STATUS_FAILED);
	}
	vec_push(out, NULL);
	return NULL;
}

void word_list_free(word_list *words)
{
	vec_each(word, words)
		free(*word);
	vec_free(words);
}
