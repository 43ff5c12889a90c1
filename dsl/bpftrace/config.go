package bpftrace

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

// A setting has a usual value, and the values that it takes. If there is no list of those, it takes what is
// like the usual one: a number, or any text.
type setting struct {
	usual   string
	choices []string
}

var (
	truths     = []string{"true", "false"}
	stackModes = []string{"bpftrace", "perf", "raw", "build_id"}
	unstable   = setting{"warn", []string{"enable", "warn", "error"}}

	// settings has all of bpftrace's. Those that only tune its own machinery are accepted, and change nothing.
	settings = map[string]setting{
		"max_strlen": {usual: "1024"}, "max_map_keys": {usual: "4096"}, "max_cat_bytes": {usual: "10240"},
		"missing_probes": {"error", []string{"error", "warn", "ignore"}}, "stack_mode": {"bpftrace", stackModes},
		"print_maps_on_exit": {"true", truths}, "cpp_demangle": {"true", []string{"true"}}, "str_trunc_trailer": {usual: ".."},
		"show_debug_info": {"false", []string{"false"}}, "lazy_symbolication": {"false", truths}, "use_blazesym": {"false", truths},
		"cache_user_symbols": {usual: "PER_PID"}, "log_size": {usual: "1000000"}, "max_bpf_progs": {usual: "1024"},
		"max_probes": {usual: "1024"}, "on_stack_limit": {usual: "32"}, "perf_rb_pages": {usual: "0"},
		"license":          {"GPL", []string{"GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL"}},
		"unstable_tseries": unstable, "unstable_dw_ustack": unstable, "unstable_typeinfo": unstable, "unstable_import_statement": unstable,
		"unstable_map_decl": unstable, "unstable_macro": unstable, "unstable_addr": unstable,
	}
)

// A config has the settings that the script or the environment gives.
type config map[string]string

func (c config) get(name string) string {
	if given, is := c[name]; is {
		return given
	}
	return settings[name].usual
}

func (c config) number(name string) int {
	n, _ := strconv.Atoi(c.get(name))
	return n
}

func (t *translator) readConfig() {
	t.config = config{}
	for _, s := range t.program.Config {
		t.config.set(s)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		variable := "BPFTRACE_" + strings.ToUpper(name)
		if given := t.Getenv(variable); given != "" {
			t.config.set(ast.Setting{Name: variable, Value: given})
		}
	}
}

func (c config) set(given ast.Setting) {
	name := strings.TrimPrefix(strings.ToLower(given.Name), "bpftrace_")
	if renamed := map[string]string{"strlen": "max_strlen", "map_keys_max": "max_map_keys", "cat_bytes_max": "max_cat_bytes"}[name]; renamed != "" {
		name = renamed
	}
	s, known := settings[name]
	if !known {
		panic(diag.Errorf(given.At, "there is no setting %s", given.Name).WithHint(diag.DidYouMean(name, slices.Sorted(maps.Keys(settings)))))
	}
	text := given.Value
	if slices.Contains(truths, s.usual) {
		text = strings.NewReplacer("1", "true", "0", "false").Replace(strings.ToLower(text))
	}
	if _, isNumber := ast.ParseInteger(s.usual); isNumber {
		n, ok := ast.ParseInteger(text)
		if text = strconv.FormatUint(n, 10); !ok || n >= 1<<31 || n < 2 && name == "max_strlen" {
			fail(given.At, "%s cannot be %q", given.Name, given.Value)
		}
	} else if len(s.choices) == 1 && text != s.usual {
		refuse(given.At, "the setting "+given.Name+"="+given.Value)
	} else if s.choices != nil && !slices.Contains(s.choices, text) {
		fail(given.At, "%s is %s, and cannot be %q", given.Name, diag.List(s.choices, "or"), given.Value)
	}
	c[name] = text
}

// asRecord returns the value of the builtin config.
func (c config) asRecord() value {
	var fields []field
	var items []value
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		v := textLiteral(c.get(name))
		if _, isNumber := ast.ParseInteger(settings[name].usual); isNumber {
			v = number(c.number(name))
		} else if slices.Contains(truths, v.text) {
			v = boolLiteral(v.text == "true")
		}
		fields, items = append(fields, field{name, v.valueType}), append(items, v)
	}
	return constructor(recordOf(record, fields), items)
}
