package builtin

// mostWords is how many registers Go passes arguments in on arm64, which is the most of any convention.
const mostWords = 16

func code() []Builtin {
	site, n := required("site", text), Param{Name: "n", Type: integer, Limit: mostWords}
	const raw = " It ignores types, and is 0 if the site has no such register."
	return []Builtin{
		onHost("code.functions", takes(site).gives("gtr.Function[]"),
			"Returns the functions that a `syscall:`, `kernel:` or `uprobe:` site matches, without their inlined copies."),
		onHost("code.calls", takes(site).gives("gtr.Call[]"),
			"Returns the calls that those functions can make, as their machine code shows."),
		onHost("code.function_at", takes(required("symbol", text)).gives("gtr.Function"+orNil),
			"Returns the function that starts at an address which a probe has sent as a `ksym` or `usym`, or nil."),
		inProbes("frame.depth", takes().gives(integer),
			"At the entry of a call, returns a number that grows with the depth of the stack. It is the same after a tail call, and grows from user code into the kernel."),
		inProbes("frame.goroutine", takes().gives(integer+orNil),
			"In Go code, returns the address that identifies the current goroutine in its process. Elsewhere it returns nil."),
		inProbes("frame.arg", takes(n).gives(integer),
			"At the entry of a call, returns register number `n` of those that hold arguments."+raw),
		inProbes("frame.result", takes(n).gives(integer),
			"At the return of a call, returns register number `n` of those that hold results."+raw),
	}
}

func codeClasses() []Class {
	return []Class{
		{"Function", "A function, which `code.functions` returns. The same function is always the same table.", "", []Field{
			field("site", text, "The site of this one copy's entry. Its events have the same `site`."),
			field("name", text, "Its name in the source."),
			field("kind", `"syscall"|"kernel"|"user"|"go"`, "One of `\"syscall\"`, `\"kernel\"`, `\"user\"` and `\"go\"`."),
			optionalField("file", text, "The path of its program or library, or its kernel module."),
			optionalField("obstacle", text, "Why it cannot or should not be probed, if so."),
			field("entry_only", boolean, "Whether it is known that no span can be put on it, as when it never returns."),
			field("batched", boolean, "Whether many such functions attach and detach in one step."),
			field("cost", integer, "Roughly how many nanoseconds a span adds to each call."),
			optionalField("params", "gtr.Value[]", "Its parameters, if they are known."),
			field("results", "gtr.Value[]", "Its results."),
		}},
		{"Value", "A parameter or a result of a function.", "", []Field{
			optionalField("name", text, "Its name."),
			field("kind", text, "One of `\"signed\"`, `\"unsigned\"`, `\"boolean\"`, `\"pointer\"`, `\"string\"`, Go's `\"error\"`, `\"other\"` and `\"unknown\"`."),
			field("size", integer, "Its size in bytes."),
			optionalField("word", integer, "The `n` for which `frame.arg` or `frame.result` gives its first word, if it is in a register."),
		}},
		{"Call", "An item of the list that `code.calls` returns.", "", []Field{
			optionalField("callee", "gtr.Function", "The function that is called, or nil for a call by a pointer."),
			optionalField("site", text, "For a call by a pointer, the site of that instruction. A probe there has the pointer in `args.call_target`."),
			field("tail", boolean, "Whether it is a tail call: a jump, from which the callee returns to the caller's caller."),
		}},
	}
}
