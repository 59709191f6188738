#include "clr/libraries.h"

#include "base/text.h"

/* The starts of the names of assemblies that few of dntrace's users have written. */
static const char *const libraries[] = {
	"System.",
	"Microsoft.AspNetCore",
	"Microsoft.Extensions.",
	"Microsoft.EntityFrameworkCore",
	"Microsoft.Data.",
	"Microsoft.Win32.",
	"Microsoft.CSharp",
	"Microsoft.IdentityModel.",
	"Microsoft.Net.Http.",
	"Anonymously Hosted",
	"FSharp.Core",
	"Npgsql",
	"MySqlConnector",
	"SQLitePCLRaw.",
	"Dapper",
	"StackExchange.Redis",
	"MongoDB.",
	"Newtonsoft.Json",
	"Google.Protobuf",
	"Grpc.",
	"Serilog",
	"OpenTelemetry",
};

bool assembly_is_library(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (text_starts(name, libraries[i]))
			return true;
	}
	return false;
}

bool native_module_is_library(const struct module *module)
{
	const char *path = module->path + (text_starts(module->path, "/usr/") ? strlen("/usr") : 0);

	return module->kind != MODULE_NATIVE || *path != '/' ||
	       strcmp(module->name, "dotnet") == 0 ||
	       (text_starts(path, "/lib") && strstr(module->name, ".so"));
}

char *assembly_name_of(const char *path)
{
	const char *file = text_any_basename(path);

	return xstrndup(file, strlen(file) -
				      (text_ends(file, ".dll") || text_ends(file, ".exe") ? 4 : 0));
}
