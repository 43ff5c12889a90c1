package ctf

import (
	"fmt"
	"strings"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

const preamble = `/* CTF 1.8 */
typealias integer { size = 8; align = 8; signed = false; } := u8;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 32; align = 8; signed = true; } := s32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 64; align = 8; signed = true; } := s64;
typealias integer { size = 64; align = 8; signed = false; base = 16; } := address;
typealias enum : u8 { "false" = 0, "true" = 1 } := boolean;

trace {
	major = 1; minor = 8; byte_order = le;
	packet.header := struct { u32 magic; };
};
env { tracer_name = "gtr"; hostname = %s; kernel_release = %s; };
clock { name = monotonic; freq = 1000000000; offset_s = %d; offset = %d; absolute = true; };
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time;

stream {
	packet.context := struct {
		time timestamp_begin; time timestamp_end;
		u64 content_size; u64 packet_size; u64 events_discarded;
	};
	event.header := struct { u32 id; time timestamp; };
	event.context := struct { s32 cpu; s32 pid; s32 tid; string comm; string site; };
};
`

func describeRun(run trace.Run) string {
	origin := max(run.WallStart-run.Start, 0)
	return fmt.Sprintf(preamble, quote(run.Host), quote(run.Release), origin/1e9, origin%1e9)
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(safetext.Line(text)) + `"`
}

// describeType returns the declaration of an event class. Its fields must be in the order in which
// Write writes them.
func describeType(t class, id int) string {
	var members strings.Builder
	// Each name gets a leading underscore, so that it cannot be a keyword. Readers remove it.
	declare := func(typ, name string) { fmt.Fprintf(&members, "\t\t%s _%s;\n", typ, name) }
	taken := trace.Names{}
	for _, field := range t.Fields {
		taken[field.Name] = true
	}
	for _, field := range t.Fields {
		typ := [...]string{trace.Integer: "s64", trace.Pointer: "address", trace.Boolean: "boolean", trace.Text: "string"}[field.Holds]
		if field.Optional {
			tag := taken.Unique(field.Name + "_is")
			declare(`enum : u8 { "present", "nil", "false", "true" }`, tag)
			typ = fmt.Sprintf("variant <_%s> { %s present; struct { } nil; struct { } false; struct { } true; }", tag, typ)
		}
		declare(typ, field.Name)
	}
	if t.Kind == trace.Sample {
		declare("address", taken.Unique("ip"))
		declare("string", taken.Unique("function"))
		declare("address", taken.Unique("addr"))
		declare("u64", taken.Unique("period"))
	}
	if t.HasStack {
		depth := taken.Unique("depth")
		declare("u32", depth)
		declare("struct { address ip; string function; string module; }", taken.Unique("frames")+"[_"+depth+"]")
	}
	if t.late {
		declare("u64", taken.Unique("late_ns"))
	}
	return fmt.Sprintf("\nevent {\n\tname = %s; id = %d;\n\tfields := struct {\n%s\t};\n};\n", quote(t.Name), id, &members)
}
