#include "clr/schemas.h"
#include "config/profiles.h"
#include "config/tracepoint_map.h"
#include "unit.h"

static char *parsed(const char *list)
{
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	struct buf text = { 0 };

	record_config_init(&config);
	struct error *err =
		record_config_set(&(struct option_group){ .config = &config }, "providers", list);
	if (err)
		buf_printf(&text, "exit %d", err->status);
	for (size_t i = 0; !err && i < config.providers.len; i++) {
		const struct provider_spec *spec = &config.providers.at[i];
		buf_printf(&text, "%s %lx %u %s|", spec->name, spec->keywords, spec->level,
			   spec->arguments ?: "-");
	}
	error_free(err);
	return buf_string(&text);
}

TEST(providers_follow_dotnet_traces_grammar)
{
	assert_text(parsed("A"), "A 0 4 -|");
	assert_text(parsed(" A:10:Verbose ,, B::9"), "A 10 5 -|B 0 5 -|");
	assert_text(parsed("A:0xFFFFFFFFFFFFFFFF:1:k=a:b;"), "A ffffffffffffffff 1 k=a:b|");
	assert_text(parsed("A:::Spec=\"x=1;y=2,z\";n=\\\"q\\\";t=\\n"),
		    "A 0 4 Spec=\"x=1;y=2,z\";n=q;t=\n|");
	assert_text(parsed(":1"), "exit 3");
	assert_text(parsed("A:-1"), "exit 2");
	assert_text(parsed("A:10000000000000000"), "exit 2");
	assert_text(parsed("A:::k=1;k=2"), "exit 2");
	assert_text(parsed("A:::k=\\q"), "exit 2");
}

TEST(a_repeated_provider_is_merged)
{
	assert_text(parsed("A:1:2,a:4:5"), "A 5 5 -|");
	assert_text(parsed("A:1:0,A:4:5"), "A 5 0 -|");
	assert_text(parsed("A:::x=1,A:::y=2;x=1"), "A 0 4 x=1;y=2|");
	assert_text(parsed("A:::x=1,A:::x=2"), "exit 3");
}

TEST(profiles_combine_by_union)
{
	__attribute__((cleanup(record_config_deinit))) struct record_config config;

	record_config_init(&config);
	assert_ok(profiles_apply(&config, "collect-linux", "dotnet-common, GC-VERBOSE,database"));
	assert_int_equal(config.providers.at[0].keywords, 0x8100003801F);
	assert_int_equal(config.providers.at[0].level, 5);
	assert_non_null(strstr(config.providers.at[2].arguments,
			       "Activity1Stop:\r\nMicrosoft.EntityFrameworkCore/"));
}

TEST(only_events_without_text_go_through_the_kernel_by_default)
{
	tracepoint_map_list tracepoint_maps = { 0 };
	size_t checked = 0;

	assert_ok(tracepoint_maps_add_builtin(&tracepoint_maps));
	vec_each(tracepoint, &tracepoint_maps_find(&tracepoint_maps, CLR_PROVIDER)->tracepoints) {
		vec_each(id, &tracepoint->ids) {
			auto_draft struct schema_draft draft = {
				.schema = { .provider = CLR_PROVIDER, .name = "", .id = *id }
			};
			clr_describe_schema(&draft);
			assert_true(draft.schema.is_clr);
			vec_each(field, &draft.fields)
				assert_true(field->type != FIELD_WIDE_STRING ||
					    tracepoint->unbounded);
			checked++;
		}
	}

	assert_true(checked > 40);
	assert_error(tracepoint_maps_parse(
			     "f",
			     "provider=A\n[tracepoint a]\nevents=1-3\n[tracepoint b]\nevents=2",
			     &tracepoint_maps),
		     "f:5: event 2 is listed twice");
	tracepoint_maps_free(&tracepoint_maps);
}
