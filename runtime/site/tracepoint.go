package site

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/printformat"
)

// tracepoints resolves tracepoint:GROUP:NAME.
func (s *Sites) tracepoints(r request) (Match, error) {
	if group, name, _ := strings.Cut(r.rest, ":"); group == "syscalls" {
		return Match{}, useSyscallSite(name)
	}
	names, err := s.kernel.Tracepoints()
	if err != nil {
		return Match{}, err
	}
	// The kernel runs programs on the syscalls: tracepoints through a separate path, and their formats give wrong
	// types for the fields. The syscall: sites replace them.
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "syscalls:") })

	match := Match{Method: "perf tracepoint events"}
	for _, name := range names {
		if !wildcard.Matches(r.rest, name) {
			continue
		}
		site, err := s.tracepointSite(name)
		switch {
		case err == nil:
			match.Sites = append(match.Sites, site)
		case wildcard.In(r.rest):
			match.Skipped = append(match.Skipped, Skip{"tracepoint:" + name, err.Error()})
		default:
			return Match{}, err
		}
	}
	switch {
	case len(match.Sites) > 0:
		return match, nil
	case len(match.Skipped) > 0:
		return Match{}, &diag.MachineError{Problem: match.Skipped[0].Reason}
	case !strings.Contains(r.rest, ":"):
		err := r.malformed()
		if hint := tracepointHint(r.rest, names); hint != "" {
			err.Hint = hint
		}
		return Match{}, err
	}
	return Match{}, noMatch(r, func() string { return tracepointHint(r.rest, names) })
}

func useSyscallSite(name string) error {
	kind := "syscall"
	if strings.HasPrefix(name, "sys_exit") {
		kind = "sysret"
	}
	call := syscallOfEntryPoint(name)
	if call == "" || strings.HasPrefix(call, "enter") || call == "exit*" {
		call = "*"
	}
	return &diag.Error{
		Message: "system calls have sites of their own, in place of tracepoint:syscalls",
		Hint:    fmt.Sprintf("use %s:%s", kind, call),
	}
}

// tracepointHint suggests a tracepoint of the same name in another group, or else one with a similar spelling.
func tracepointHint(wanted string, names []string) string {
	event := wanted[strings.LastIndex(wanted, ":")+1:]
	i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ":"+event) })
	if i >= 0 {
		return offer("tracepoint:", names[i:i+1])
	}
	return suggest("tracepoint:", wanted, names)
}

func (s *Sites) tracepointSite(fullName string) (*target.Site, error) {
	key := siteKey{name: "tracepoint:" + fullName}
	if site := s.known[key]; site != nil {
		return site, nil
	}
	group, name, _ := strings.Cut(fullName, ":")
	format, err := s.kernel.Format(group, name)
	if err != nil {
		return nil, err
	}
	s.known[key] = &target.Site{
		Name:    key.name,
		Func:    name,
		Hook:    target.Tracepoint,
		Foreign: wildcard.MatchesAny(foreignEvents, name),
		Attach:  target.Attachment{Group: group, Symbol: name, ID: format.ID},
		Args: sync.OnceValue(func() (args []target.Arg) {
			for _, field := range format.Fields {
				args = append(args, s.fieldArg(format, field))
			}
			return args
		}),
		Display: printformat.Displays(format.Print, s.kernel.Target()),
	}
	return s.known[key], nil
}

// commonSize is the size of the fields that start every record. The kernel has
// not filled them in when a program runs, and forbids reading them.
const commonSize = 8

func (s *Sites) fieldArg(format *kernel.Format, field kernel.Field) target.Arg {
	arg := target.Arg{Name: field.Name, Type: s.fieldType(field), Loc: target.Context(int64(field.Offset))}
	switch {
	case field.Shape == kernel.DataLoc:
		arg.Loc.Kind = target.DataLoc
	case field.Shape == kernel.RelLoc:
		arg.Loc.Kind = target.RelLoc
	case field.Name == "common_type":
		arg.Loc = target.Location{Kind: target.Constant, Offset: int64(format.ID)}
	case field.Name == "common_pid":
		arg.Loc = target.Nowhere("the kernel fills it in after probes have run; use tid()")
	case field.Offset < commonSize:
		arg.Loc = target.Nowhere("the kernel fills it in after probes have run")
	case field.Size == 0:
		arg.Loc = target.Nowhere("the tracepoint's format does not give its length")
	}
	arg.Unnumbered = strings.HasPrefix(field.Name, "common_")
	return arg
}

// fieldType returns the type of a tracepoint's field. The format names a C type, which is used only if its size and
// sign agree with those that the format gives. Otherwise the type is made up from the size.
func (s *Sites) fieldType(field kernel.Field) btf.Type {
	typ, size := s.typeOrNil(field.Type), uint32(0)
	if typ != nil {
		n, _ := btf.Sizeof(typ)
		size = uint32(n)
	}
	switch {
	case field.Shape == kernel.Scalar && size == field.Size && size > 0 && !signDiffers(typ, field):
		return typ
	case field.Shape == kernel.Scalar && strings.HasSuffix(field.Type, "*") && field.Size == 8:
		return &btf.Pointer{Target: &btf.Void{}}
	case field.Shape == kernel.Scalar:
		return typeOfSize(field.Size, field.Signed)
	case field.Shape != kernel.Array && size > 0 && size <= 8:
		return target.ArrayOf(typ, 0)
	case field.Shape != kernel.Array:
		return target.ArrayOf(target.Integer(1, false), 0)
	case size > 0 && field.Size%size == 0:
		return target.ArrayOf(typ, field.Size/size)
	case field.Length > 0 && field.Size%field.Length == 0:
		return target.ArrayOf(typeOfSize(field.Size/field.Length, field.Signed), field.Length)
	}
	return target.ArrayOf(target.Integer(1, false), field.Size)
}

// signDiffers reports whether BTF and the format disagree on a field's sign. That happens for plain char, whose
// sign depends on how the kernel was built, and for enums in BTF that is too old to record a sign.
func signDiffers(typ btf.Type, field kernel.Field) bool {
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Int:
		return field.Signed != (typ.Encoding == btf.Signed)
	case *btf.Enum:
		return field.Signed != typ.Signed
	}
	return false
}

func typeOfSize(size uint32, signed bool) btf.Type {
	switch size {
	case 1, 2, 4, 8:
		return target.Integer(size, signed)
	}
	return target.ArrayOf(target.Integer(1, false), size)
}
