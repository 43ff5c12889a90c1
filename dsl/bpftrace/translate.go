// Package bpftrace translates bpftrace's language to Lua.
//
// The result is an ordinary script on the library module bpftrace. It has bpftrace's meaning, and
// what cannot have that is refused. Lua has one kind of integer and bpftrace has eight, so the
// translator must know the type of every expression, and it checks and writes in a single walk of
// the tree. A variable or a map takes a type that is wide enough for all that is ever assigned to
// it, so the walk is repeated in rounds until no type grows. Only the last round's text counts.
//
// In Lua, an integer is always extended to 64 bits as its type says, and a pointer is an integer
// unless it is about to be read through. A tuple is a record. A struct or an array that has been
// copied is a string of its bytes.
//
// The package imports only dsl and BTF's types. It learns of the machine through an interface.
package bpftrace

import (
	"slices"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// Options are what the command line says.
type Options struct {
	// Params are the positional parameters. With OpenParams there are none yet, and the Lua reads them when it runs.
	Params     []string
	OpenParams bool
	// Includes are headers that come before the script's own C.
	Includes []string
	// Getenv gives the variables that override a config block.
	Getenv func(name string) string
	// HasCommand says that a command is traced, and KernelEverywhere that the kernel's sites are not restricted to it.
	HasCommand, KernelEverywhere bool
	Unsafe, Quiet, NoWarnings    bool
}

// A Machine is the kernel and the programs that a script is for.
type Machine interface {
	// Declare reads the script's C, and returns the headers of the user's own that it includes.
	Declare(c *diag.File) (headers []*diag.File, err error)
	// Macro returns the text of a C macro that has no parameters.
	Macro(name string) (body string, found bool)
	// Enumerator returns the value of an enum's constant, and EnumOf the enum, which may be slow to find.
	Enumerator(name string) (value int64, found bool, err error)
	EnumOf(name string) (*btf.Enum, error)
	// Syscalls returns the names of the system calls.
	Syscalls() []string
	// Sites returns what one of gtr's patterns matches. If that is nothing, miss says so.
	Sites(pattern string) (sites []Site, miss, err error)
	CgroupID(path string) (uint64, error)
	// Arch returns "amd64" or "arm64".
	Arch() string
}

// A Site is one of gtr's sites.
type Site interface {
	Name() string
	// Args returns the arguments, in order. Result returns nil if the type is not known.
	Args() []Arg
	Result() btf.Type
	SyscallNumber() int
	// Type finds a C type by its name, as a cast at the site would.
	Type(name string) (btf.Type, error)
	// VariableSize returns the size of a variable of the site's program.
	VariableSize(name string) (int, error)
}

// An Arg is an argument or a tracepoint's field. Its Type is nil if that is not known.
type Arg struct {
	Name string
	Type btf.Type
	// IsCommon says that it is one of the fields that every tracepoint has.
	IsCommon bool
}

// A Result is a script in Lua. Messages about its File show the places in the original.
type Result struct {
	File     *diag.File
	Warnings []*diag.Error
}

// The limits on a translation. A step is one node of the tree, after macros are expanded.
const (
	maxSteps  = 5_000_000
	maxRounds = 500
)

// A translator has what lasts from one round to the next.
type translator struct {
	Options
	machine  Machine
	program  *ast.Program
	config   config
	builtins builtinTable
	macros   map[string][]*ast.Macro
	// c is the text for cdef, and cMacros has the macros that have been parsed so far.
	c        string
	cMacros  map[*ast.Call]ast.Node
	points   map[*ast.Probe][]*point
	warnings []*diag.Error
	origins  origins

	maps      map[string]*mapInfo
	variables map[instance]*slot
	instances map[instance]int
	probeWide map[int][]*ast.Let // by the number of a probe's instance
	steps     int

	round
	context
}

// A round is one walk of the program.
type round struct {
	problem *diag.Error
	// stepsBefore counts the steps of earlier rounds. One round may have as many as a script has tokens.
	stepsBefore int
	// changed says that something has been learnt that the text depends on, other than a slot's type.
	changed bool
	// blocked has an entry for each statement that needed a type which is not known yet.
	blocked []blockage
	topLevel
	// effects counts the expressions so far that must not be evaluated twice.
	effects int
}

// A blockage is a slot whose type was needed, and the slot that the statement would have assigned to, or nil.
type blockage struct{ needed, assigned *slot }

// Translate returns a script as Lua.
func Translate(file *diag.File, machine Machine, options Options) (result Result, err error) {
	builtins := newBuiltinTable()
	program, err := ast.Parse(file, builtins.has)
	if err != nil {
		return result, err
	}
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *diag.Error:
			err = thrown
		case fatal:
			err = thrown.error
		default:
			panic(thrown)
		}
	}()
	t := &translator{
		Options: options, machine: machine, program: program, builtins: builtins,
		macros: map[string][]*ast.Macro{}, cMacros: map[*ast.Call]ast.Node{}, points: map[*ast.Probe][]*point{},
		maps: map[string]*mapInfo{}, variables: map[instance]*slot{}, instances: map[instance]int{}, probeWide: map[int][]*ast.Let{},
	}
	t.readConfig()
	t.declareC(file)
	t.declareItems(file)
	return Result{t.origins.file(file.Name, t.script(t.lastRound(file))), t.warnings}, nil
}

// Probes returns a script's attach points as it has them.
func Probes(file *diag.File) (points []string, err error) {
	program, err := ast.Parse(file, newBuiltinTable().has)
	if err != nil {
		return nil, err
	}
	for _, item := range program.Items {
		if probe, is := item.Node.(*ast.Probe); is {
			for _, at := range probe.Points {
				points = append(points, at.Text())
			}
		}
	}
	return points, nil
}

// lastRound returns the text of the program's items, once their types are all known.
func (t *translator) lastRound(file *diag.File) string {
	for range maxRounds {
		t.round = round{stepsBefore: t.steps, topLevel: t.newTopLevel()}
		text := t.capture(t.items)
		slots := t.slots()
		for _, s := range slots {
			t.changed = s.commit() || t.changed
		}
		switch {
		case t.changed:
		case t.problem != nil:
			panic(t.problem)
		case len(t.blocked) > 0:
			t.guessTypes()
		default:
			return text
		}
	}
	panic(diag.Errorf(diag.Span{File: file}, "the types of the script's variables and maps depend on each other more than %d deep", maxRounds))
}

func (t *translator) slots() (all []*slot) {
	for _, s := range t.variables {
		all = append(all, s)
	}
	for _, m := range t.maps {
		all = append(all, &m.key, &m.value)
	}
	return all
}

// guessTypes gives the smallest integer type to slots that nothing else gives one, such as that of
// @n in @n++. A slot that waits only for another one is left for the next round.
func (t *translator) guessTypes() {
	waits := map[*slot]bool{}
	for _, b := range t.blocked {
		waits[b.assigned] = waits[b.assigned] || b.assigned != b.needed
	}
	chosen := slices.DeleteFunc(slices.Clone(t.blocked), func(b blockage) bool { return waits[b.needed] })
	if len(chosen) == 0 {
		chosen = t.blocked
	}
	for _, b := range chosen {
		b.needed.known, b.needed.next = intType(1, true), intType(1, true)
	}
}

// A fatal is an error that ends the translation at once, whatever the round.
type fatal struct{ error }

func fail(at diag.Span, format string, args ...any) { panic(diag.Errorf(at, format, args...)) }

// refuse fails for something that bpftrace has and gtr lacks.
func refuse(at diag.Span, construct string) {
	panic(diag.Errorf(at, "gtr does not translate %s", construct).WithHint("docs/bpftrace.md lists the differences"))
}

// check fails with an error of the machine's. One that is about the script gets a place.
func check(at diag.Span, err error) {
	if problem, is := err.(*diag.Error); is { //nolint:errorlint // A wrapped one has more to say.
		located := *problem
		if located.At.File == nil {
			located.At = at
		}
		panic(&located)
	} else if err != nil {
		panic(fatal{err})
	}
}

// guard runs a part of the walk. If that fails, the round goes on with the next part, since the failure may
// be for want of a type that a later statement gives.
func (t *translator) guard(part func()) {
	outer := t.context
	defer func() {
		switch thrown := recover().(type) {
		case nil:
			return
		case *slot:
			t.blocked = append(t.blocked, blockage{thrown, t.assigning})
		case *diag.Error:
			if t.problem == nil {
				t.problem = t.scope.withCalls(thrown)
			}
		default:
			panic(thrown)
		}
		t.context = outer
	}()
	part()
}

func (t *translator) step(at diag.Span) {
	if t.steps++; t.steps > maxSteps || t.steps-t.stepsBefore > syntax.MaxTokens {
		panic(fatal{diag.Errorf(at, "the script is too large to translate, with its macros written out")})
	}
}
