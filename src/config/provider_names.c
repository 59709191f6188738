#include "config/provider_names.h"

#include <ctype.h>

#include "base/text.h"
#include "clr/schemas.h"

#define MAX_TYPING_ERRORS 2
#define GUID_LENGTH 36
#define COUNTER_INTERVAL "EventCounterIntervalSec"

static const char *const known_names[] = {
	CLR_PROVIDER,
	"Microsoft-Windows-DotNETRuntimePrivate",
	CLR_RUNDOWN_PROVIDER,
	SAMPLER_PROVIDER,
	"Microsoft-AspNetCore-Server-Kestrel",
	"Microsoft-Diagnostics-DiagnosticSource",
	"Microsoft-Extensions-DependencyInjection",
	"Microsoft-Extensions-Logging",
	"Microsoft.AspNetCore.Hosting",
	"Microsoft.AspNetCore.Http.Connections",
	"Microsoft.Data.SqlClient.EventSource",
	"Microsoft.EntityFrameworkCore",
	"System.Buffers.ArrayPoolEventSource",
	"System.Diagnostics.Eventing.FrameworkEventSource",
	"System.Diagnostics.Metrics",
	"System.Net.Http",
	"System.Net.NameResolution",
	"System.Net.Security",
	"System.Net.Sockets",
	"System.Runtime",
	"System.Threading.Tasks.TplEventSource",
};

const char *provider_known_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_names); i++) {
		if (strcasecmp(name, known_names[i]) == 0)
			return known_names[i];
	}
	return NULL;
}

/* Whether adding, removing or changing up to `edits` characters makes the names equal. */
static bool is_near(const char *a, const char *b, int edits)
{
	for (; *a && tolower((unsigned char)*a) == tolower((unsigned char)*b); a++)
		b++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= (size_t)edits;
	return edits && (is_near(a + 1, b + 1, edits - 1) || is_near(a + 1, b, edits - 1) ||
			 is_near(a, b + 1, edits - 1));
}

static bool is_guid(const char *name)
{
	return strspn(name + (*name == '{'), "0123456789abcdefABCDEF-") == GUID_LENGTH;
}

/* Appends what may be wrong with a name that is not one of .NET's. */
static void put_name_advice(struct buf *out, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_names); i++) {
		if (is_near(name, known_names[i], MAX_TYPING_ERRORS)) {
			buf_printf(out, " Its name may be a misspelling of %s.", known_names[i]);
			return;
		}
	}
	if (is_guid(name))
		buf_text(out, " The runtime knows a provider by its name, not by its GUID.");
	else if (strpbrk(name, " \t"))
		buf_text(out, " Its name has a space; several providers need commas between them.");
	else
		buf_text(out, " Check its spelling: the name has to be exactly the EventSource's, "
			      "in the same letter case.");
}

char *provider_explain_silence(const struct provider_spec *provider)
{
	const char *name = provider->name;
	struct buf text = { 0 };

	if (strcmp(name, CLR_RUNDOWN_PROVIDER) == 0 || strcmp(name, SAMPLER_PROVIDER) == 0)
		return NULL;
	buf_printf(&text, "The provider '%s' gave no events.", name);
	bool is_known = provider_known_name(name);
	if (!is_known)
		put_name_advice(&text, name);
	if (strcmp(name, "System.Runtime") == 0 &&
	    !strstr(provider->arguments ?: "", COUNTER_INTERVAL))
		buf_printf(&text, " Its counters need an interval, as in %s:::%s=1.", name,
			   COUNTER_INTERVAL);
	else if (provider->keywords == UINT64_MAX && provider->level == LEVEL_VERBOSE)
		buf_printf(&text, " %s may have written nothing in that time.",
			   is_known ? "It" : "Or it");
	else
		buf_printf(&text,
			   " %s may have written nothing with the keywords 0x%lX and the level %s; "
			   "%s:0xFFFFFFFFFFFFFFFF:5 asks for everything.",
			   is_known ? "It" : "Or it", provider->keywords,
			   level_name(provider->level), name);
	return buf_string(&text);
}
