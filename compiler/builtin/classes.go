package builtin

import "slices"

// A Class is a kind of value that builtins take or return. A Type refers to it as "gtr." and its name.
type Class struct {
	Name, Doc string
	// Alias is the type that the class is another name for, if it has no Fields.
	Alias  Type
	Fields []Field
}

// A Field is a field or a method of a Class.
type Field struct {
	Name     string
	Type     Type // of a field
	Optional bool
	Method   *Form // nil unless it is a method; its parameters leave out self
	Doc      string
}

// AnyKey is the name of the Field that stands for indexing by any key.
const AnyKey = "[key]"

func field(name string, t Type, doc string) Field { return Field{Name: name, Type: t, Doc: doc} }

func optionalField(name string, t Type, doc string) Field {
	return Field{Name: name, Type: t, Optional: true, Doc: doc}
}

func method(name string, form Form, doc string) Field {
	return Field{Name: name, Method: &form, Doc: doc}
}

// Classes returns the classes, in the order of the reference.
func Classes() []Class {
	return slices.Concat(aliases(), values(), codeClasses(), options())
}

func aliases() []Class {
	return []Class{
		{"Sites", "The name of a site, or a list of such names. `*` and `?` are wildcards.", "string|string[]", nil},
		{"C", "An integer, a pointer or a struct of the kernel or of a traced program.", anything, nil},
		{"Symbol", "A code address that is printed as a symbol's name.", anything, nil},
		{"CgroupPath", "A cgroup's id that is printed as its path. Host code sees a string.", anything, nil},
		{"Address", "An IP address.", anything, nil},
		{"ProbeFunction", "The function that `probe` runs. It gets `ret` only at a return site.", "fun(args: table<string|integer,gtr.C>, ret: gtr.C)", nil},
		{"SpanFunction", "The function that `span` runs. `saved` is what `enter` returned.", "fun(args: table<string|integer,gtr.C>, ret: gtr.C, ns: integer, saved: any): boolean?", nil},
	}
}

func values() []Class {
	return []Class{
		{"Probe", "A probe's handle, which `probe`, `span` and `sample` return.", "", []Field{
			method("detach", takes(), "Turns the probe off permanently. What it has counted is kept."),
			method("run", takes(), "Fires a probe on an `iter:` site again, for each object that is there now. Maps and aggregations have the results when it returns."),
		}},
		{"Aggregation", "An aggregation, which `count`, `sum`, `min`, `max`, `avg`, `stats` and `hist` create.", "", []Field{
			method("add", takes(optional("v", integer)), "In a probe, adds a value. A count takes no value."),
			field("count", integer, "In host code, the number of values that were added to a `stats` or `hist`."),
			field("sum", integer, "In host code, the sum of those values."),
			method("percentile", takes(required("p", number)).gives(integer+orNil), "In host code, returns a percentile of a histogram. `p` is from 0 to 100."),
			method("buckets", takes(optional("fine", boolean)).gives("gtr.Bucket[]"),
				"In host code, returns the buckets of a histogram: one for each power of two, or 16 if `fine` is true."),
			field(AnyKey, anything, "In a probe, the aggregation for that key, to call `:add` on. In host code, the key's value, or nil."),
		}},
		{"Bucket", "A bucket of a histogram.", "", []Field{
			field("min", integer, "The least value that falls in the bucket."),
			field("max", integer, "The greatest value that falls in the bucket."),
			field("count", integer, "The number of values in the bucket."),
		}},
		{"Container", "A container, which `container` returns. Only host code can read its fields. They are all nil outside containers.", "", []Field{
			optionalField("name", text, "Its name."),
			optionalField("id", text, "Its whole id."),
			optionalField("image", text, "The name of its image."),
			optionalField("pod", text, "Its Kubernetes pod."),
			optionalField("namespace", text, "That pod's namespace."),
		}},
		{"Row", "An item of the list that `rows` returns.", "", []Field{
			field("key", anything, "The key."),
			field("value", anything, "The value under that key."),
			optionalField("container", "gtr.Container", "The container, with the option `containers`."),
		}},
		{"Event", "An event, which `event` creates.", "", []Field{
			method("emit", takes(required("fields", table)), "In a probe, sends a record, or all of `args`, to host code."),
			method("emit_for", takes(required("task", cValue), required("fields", table)),
				"In a probe, adds a record to what another task's call holds. It does nothing if that task is not `holding`."),
			method("flush", takes(), "In a probe or in host code, delivers the events that a flight recorder has kept."),
			method("on", takes(required("fn", "fun(e: table<string,any>)")),
				"In host code, calls `fn(e)` for each record that is sent. `e` also has the fields `time`, `cpu`, `pid`, `tid` and `site`."),
		}},
		{"Timeline", "A timeline, which `output.timeline` returns.", "", []Field{
			method("slice", takes(required("slice", "gtr.Slice")), "Saves a slice, with all that is nested in it."),
			method("switches", takes(required("ev", "gtr.Event")), "Saves each record of the event as a context switch. It must have the fields `prev`, `next` and `state`."),
			method("wakeups", takes(required("ev", "gtr.Event")),
				"Saves each record of the event as a wake-up. It must have the fields `waker`, `woken`, `woken_cpu` and `interrupt`."),
			method("file", takes().gives(text+orNil), "Returns the name of the `.pftrace` file, or nil if only stacks are saved."),
		}},
		{"Slice", "A slice of a timeline.", "", []Field{
			field("name", text, "The name that it shows."),
			field("start", integer, "When it starts, as a time from `now()`."),
			optionalField("ns", integer, "Its length. Without one, it is an instant."),
			optionalField("pid", integer, "The process of the outermost slice."),
			optionalField("tid", integer, "The thread of the outermost slice. It needs this or a `track`."),
			optionalField("comm", text, "The name of that thread."),
			optionalField("track", text, "The name of a separate row for the outermost slice, under its thread if it has one."),
			optionalField("args", "table<string,any>", "Values to show with it. All but integers, booleans and pointers are saved as text."),
			optionalField("flow", "integer|integer[]", "Arrows join the slices that have the same number, in order of time."),
			optionalField("kernel", boolean, "If true, flame graphs show it as kernel code."),
			optionalField("children", "gtr.Slice[]", "The slices nested in it, in order of time. Each is cut to fit its parent, and to follow the one before."),
		}},
		{"Counter", "A counter of a perf event, which `counter` creates.", "", []Field{
			method("read", takes().gives(integer), "Returns the current thread's count in a probe, and the total for all that is traced in host code."),
		}},
		{"Stack", "A stack, which `kstack` and `ustack` return.", "", []Field{
			method("frames", takes().gives("gtr.Frame[]"), "In host code, returns the stack's frames, innermost first."),
		}},
		{"Frame", "A frame of a stack.", "", []Field{
			field("name", text, "The name of the function."),
			optionalField("offset", integer, "How far into the function the address is, if the function is known."),
			optionalField("file", text, "The source file, if there is DWARF for the function or its runtime knows it."),
			optionalField("line", integer, "The line in that file."),
			optionalField("module", text, "The program, library or kernel module that has the code."),
			optionalField("path", text, "The path of that program or library."),
			field("addr", anything, "The address, or 0 in a frame that has a `language`."),
			optionalField("language", text, "`Python` or `Java`, in a frame that such a runtime has named."),
		}},
		{"Losses", "The counts that `losses` returns.", "", []Field{
			field("events", integer, "Events and printed lines that were dropped because their buffer was full, or their call held too much."),
			field("map_updates", integer, "Updates that were dropped because a map or aggregation was full."),
			field("faults", integer, "Firings that ended in a fault."),
			field("skipped", integer, "Firings that the kernel or gtr skipped."),
			field("unpaired", integer, "Calls whose entry or return was missed."),
			field("strings", integer, "Strings that could not be read, or were truncated."),
			field("stacks", integer, "Stacks that could not be taken in full."),
			field("untraced", integer, "Processes that ran for some time without their user-space probes attached."),
		}},
	}
}

func options() []Class {
	mayBeMissing := optionalField("optional", boolean, "If true, it is not an error that the site matches nothing.")
	mayNotReturn := optionalField("may_not_return", boolean,
		"If true, a call that does not return is not counted as an `unpaired` loss. It is for scripts that keep track of such calls.")
	scope := optionalField("scope", `"target"|"system"`, "With `\"system\"`, the probe also fires in tasks that are not being traced.")
	copies := optionalField("copies", boolean, "If false, a function's name stands for its symbol alone, and not for inlined copies or clones.")
	name := optionalField("name", text, "The name that results show. By default it is the name of the variable.")
	capacity := optionalField("capacity", integer, "The number of keys that it can hold. The default is 250000.")
	wrap := optionalField("wrap", boolean, "For an aggregation: if true, its sum wraps around as integers do, and never becomes a float.")
	return []Class{
		{"ProbeOptions", "The options of `probe`.", "", []Field{copies, mayNotReturn, mayBeMissing, scope}},
		{"SpanEnds", "The sites of a `span` that runs from one site to another.", "", []Field{
			field("from", "gtr.Sites", "Where the span starts. `fn` gets these arguments as `args`."),
			field("to", "gtr.Sites", "Where it ends. `fn` gets its result as `ret`, or its arguments if it is no return."),
			optionalField("key", "fun(args: table<string|integer,gtr.C>, ret: gtr.C): any",
				"A function that runs at both sites, and returns what pairs them, or nil to skip a firing. By default they pair by thread, or by goroutine if all are in Go code."),
			optionalField("across_processes", boolean, "If true, a key at user sites or system calls also pairs firings of different processes."),
		}},
		{"SpanOptions", "The options of `span`.", "", []Field{
			optionalField("enter", "fun(args: table<string|integer,gtr.C>): any",
				"A function that runs at the call's entry. Its result is passed on as `saved`. If it returns `false`, the call is skipped."),
			optionalField("hold", boolean, "If true, what probes emit or print on the thread during the call is delivered only if `fn` returns true."),
			optionalField("unpaired", boolean,
				"For system calls: if true, `fn` also runs at a return whose entry was not seen, with nil for `ns` and `saved`."),
			copies, mayNotReturn, mayBeMissing, scope,
		}},
		{"SampleOptions", "The options of `sample`.", "", []Field{
			optionalField("filter", "fun(args: table<string|integer,gtr.C>, ret: gtr.C): boolean|table|nil",
				"A function that runs in the kernel. The sample is kept if it returns true or a record. A record becomes the sample's `data`."),
			optionalField("on", "fun(s: table<string,any>)", "A function that handles each sample in host code."),
			optionalField("stacks", boolean, "If true, each sample has its call chains."),
			mayNotReturn,
			mayBeMissing, scope,
		}},
		{"EventOptions", "The options of `event`.", "", []Field{
			optionalField("last", "integer|string",
				"Makes the event a flight recorder, which keeps only the latest records until `:flush`. It is their number, a size such as `\"4M\"`, or a time such as `\"10s\"`."),
			optionalField("size", "integer|string", "The room for the records, if `last` is a time. The default is 16 MiB."),
		}},
		{"StateOptions", "The options of `shared` and of aggregations.", "", []Field{name, capacity, wrap}},
		{"MapOptions", "The options of `map`.", "", []Field{
			name, capacity, optionalField("lru", boolean, "If true, a full map drops its least recently used key to make room."),
			optionalField("may_be_unused", boolean, "If true, a probe may walk the map even if nothing stores in it, and then finds no entries."),
		}},
		{"HistOptions", "The options of `hist`.", "", []Field{
			name, capacity, wrap,
			optionalField("min", integer, "The start of a range of equally wide buckets. Without a range, the buckets go by powers of two."),
			optionalField("max", integer, "The end of that range."),
			optionalField("step", integer, "The width of each bucket in that range."),
		}},
		{"RowsOptions", "The options of `rows`.", "", []Field{
			optionalField("top", integer, "The greatest number of rows to return."),
			optionalField("by", text, "What to sort by: `\"value\"`, `\"key\"`, or a field such as `\"sum\"`."),
			optionalField("containers", boolean, "If true, an aggregation has separate rows for each container under `--by-container`."),
		}},
	}
}
