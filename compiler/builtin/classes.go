package builtin

// A Class is a kind of value that builtins take or give. Its name in Types starts with "gtr.".
type Class struct {
	Name, Doc string
	// Alias is the LuaLS type that it stands for, if it has no Fields.
	Alias  string
	Fields []Field
}

// A Field is in LuaLS's notation: an optional one's name ends in "?", and a
// method's type starts with "fun(self".
type Field struct{ Name, Type, Doc string }

// Classes returns the classes, in the order of the reference.
func Classes() []Class {
	return append(append(aliases(), values()...), options()...)
}

func aliases() []Class {
	return []Class{
		{"Sites", "A site, or a list of them; `*` and `?` match names.", "string|string[]", nil},
		{"C", "An integer, pointer or struct of the kernel or a traced program.", "any", nil},
		{"Symbol", "A code address that prints by name.", "any", nil},
		{"Address", "An IP address.", "any", nil},
		{"ProbeFunction", "What `probe` runs; `ret` is there at a return.", "fun(args: table<string|integer,gtr.C>, ret: gtr.C)", nil},
		{"SpanFunction", "What `span` runs; `saved` is the result of `enter`.", "fun(args: table<string|integer,gtr.C>, ret: gtr.C, ns: integer, saved: any)", nil},
	}
}

func values() []Class {
	return []Class{
		{"Probe", "What `probe`, `span` and `sample` return.", "", []Field{
			{"detach", "fun(self)", "Turns the probe off for good. What it has counted stays."},
		}},
		{"Aggregation", "What `count`, `sum`, `min`, `max`, `avg`, `stats` and `hist` make.", "", []Field{
			{"add", "fun(self, v?: integer)", "In a probe, adds a value; a count takes none."},
			{"count", "integer", "On the host, how many values a `stats` or `hist` has."},
			{"sum", "integer", "On the host, their sum."},
			{"percentile", "fun(self, p: number): integer|nil", "On the host, a histogram's percentile, for `p` from 0 to 100."},
			{"buckets", "fun(self): gtr.Bucket[]", "On the host, a histogram's buckets."},
			{"[any]", "any", "In a probe, a key's own aggregation, to `:add` to; on the host, its value or nil."},
		}},
		{"Bucket", "One of a histogram's buckets.", "", []Field{
			{"min", "integer", "The least value in it."},
			{"max", "integer", "The greatest."},
			{"count", "integer", "How many it holds."},
		}},
		{"Row", "One of what `rows` lists.", "", []Field{
			{"key", "any", "The key."},
			{"value", "any", "Its value."},
		}},
		{"Event", "What `event` makes.", "", []Field{
			{"emit", "fun(self, fields: table)", "In a probe, sends a record, or `args`, to the host."},
			{"on", "fun(self, fn: fun(e: table<string,any>))", "On the host, handles each; `e` also has `time`, `cpu`, `pid`, `tid` and `site`."},
		}},
		{"Counter", "What `counter` makes.", "", []Field{
			{"read", "fun(self): integer", "The thread's count in a probe, and the scope's on the host."},
		}},
		{"Stack", "What `kstack` and `ustack` give.", "", []Field{
			{"frames", "fun(self): gtr.Frame[]", "On the host, its frames, innermost first."},
		}},
		{"Frame", "One of a stack's frames.", "", []Field{
			{"name", "string", "The function."},
			{"file?", "string", "Its source file, given DWARF."},
			{"line?", "integer", "The line there."},
			{"module?", "string", "The program, library or kernel module."},
			{"addr", "any", "The address."},
		}},
		{"Losses", "What `losses` gives.", "", []Field{
			{"events", "integer", "Events and printed lines that found their buffer full."},
			{"map_updates", "integer", "Updates that found a map or aggregation full."},
			{"faults", "integer", "Firings that a fault ended."},
			{"skipped", "integer", "Firings that the kernel or gtr skipped."},
			{"unpaired", "integer", "Calls of which one end was missed."},
			{"strings", "integer", "Strings that were unreadable or cut."},
			{"stacks", "integer", "Stacks that could not be had."},
			{"untraced", "integer", "Processes that ran for a time without their user-space probes."},
		}},
	}
}

func options() []Class {
	optional := Field{"optional?", "boolean", "A site that matches nothing is no error."}
	scope := Field{"scope?", `"target"|"system"`, "With `\"system\"`, it fires outside the target too."}
	name := Field{"name?", "string", "Its name in results; the variable's unless told."}
	capacity := Field{"capacity?", "integer", "How many keys it holds; 250000 unless told."}
	return []Class{
		{"ProbeOptions", "The options of `probe`.", "", []Field{optional, scope}},
		{"SpanOptions", "The options of `span`.", "", []Field{
			{"enter?", "fun(args: table<string|integer,gtr.C>): any", "Runs at the entry. Its result is `saved`, and `false` skips the call."},
			optional, scope,
		}},
		{"SampleOptions", "The options of `sample`.", "", []Field{
			{"filter?", "fun(args: table<string|integer,gtr.C>, ret: gtr.C): boolean|table|nil", "Runs in the kernel. True keeps the sample; so does a record, which becomes its `data`."},
			{"on?", "fun(s: table<string,any>)", "Handles each sample on the host."},
			{"stacks?", "boolean", "Whether samples have call chains."},
			optional, scope,
		}},
		{"StateOptions", "The options of `shared` and of aggregations.", "", []Field{name, capacity}},
		{"MapOptions", "The options of `map`.", "", []Field{name, capacity, {"lru?", "boolean", "When it is full, it drops the key least recently used."}}},
		{"HistOptions", "The options of `hist`.", "", []Field{
			name, capacity,
			{"min?", "integer", "Where even buckets start; with no range, they are powers of two."},
			{"max?", "integer", "Where they end."},
			{"step?", "integer", "The width of each."},
		}},
		{"RowsOptions", "The options of `rows`.", "", []Field{
			{"top?", "integer", "The most rows to give."},
			{"by?", "string", "The order: `\"value\"`, `\"key\"`, or a field such as `\"sum\"`."},
		}},
	}
}
