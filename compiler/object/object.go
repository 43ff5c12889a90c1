// Package object defines the compiler's result: programs, maps and records. It also defines the
// layout of all memory that both the programs and the host use, so that each offset is written in
// one place.
//
// It holds data and a little arithmetic, and imports only dsl, types, target and capture.
package object

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// An Object is one batch of probes, ready to load.
type Object struct {
	Programs []*Program
	// Maps has each map that the programs refer to.
	Maps []*Map
	// States has each state that the probes use, in order of first use.
	States []State
	// Sites, Records and Counters are indexed by the numbers that programs use.
	Sites    []*target.Site
	Records  []*Record
	Counters []Counter
	// CounterProbes has the index of each counter's probe, or -1 for one of gtr's own.
	CounterProbes []int
	// Switches is the number of on-switches in the Status map: one for each probe,
	// in the batch's order. All start off.
	Switches int
	// Holding is what the programs were compiled for.
	Holding Holding
}

// A State is a map, shared record or aggregation, with its inferred shape. Once the
// batch is attached, the host must pass that shape to later batches in a capture.Stored.
type State struct {
	Decl  *capture.State
	Shape capture.Shape
	// Inline says that the compiler made Decl, for a call such as count(comm()).
	Inline bool
	// Earlier says that an earlier batch fixed Shape, so the state's maps exist already.
	Earlier bool
	// Contents is what the host must put in the state's new map before any probe runs.
	Contents []capture.Entry
}

// A Program is a BPF program and where it is attached.
type Program struct {
	Name string
	// Instructions refer to a map by its Name.
	Instructions asm.Instructions
	// Sources has the part of the script that each instruction comes from. It is the zero Span for
	// gtr's own code.
	Sources []diag.Span
	// Points all have the same hook, and are either all entries or all returns. A program of gtr's
	// own has no points, and is attached to RawTracepoint instead.
	Points        []Point
	RawTracepoint string
	// Paired says that the program runs only at the returns of calls whose entries are saved. A
	// firing that the kernel misses is then already counted as Unpaired.
	Paired bool
	// Redundant says that other programs do this one's work if the kernel skips it, so a skip is no
	// loss.
	Redundant bool
	// Probe is, for an iterator, the index of the one probe that it serves.
	Probe int
	// Stages has the program's intermediate form at each step of its compilation, if
	// Setting.KeepStages asked for that.
	Stages []Stage
}

// A Stage is a program's intermediate form as text, just after one step of the compiler.
type Stage struct {
	After string // "lowering", or the name of a pass
	Text  string
}

// A Point is a site, and the attach cookie by which the program recognises it.
type Point struct {
	Site   *target.Site
	Cookie uint64
}

// CookieSkipsTarget is a bit that the host may add to the cookie of a site in user code. That
// attachment then does not fire in the process at ControlTarget, which has an attachment of its
// own.
const CookieSkipsTarget = 1 << 32

// A Cause is a reason why data was lost.
type Cause uint8

// The causes.
const (
	Events Cause = iota
	MapUpdates
	Faults
	Skipped
	Unpaired
	Strings
	Stacks
	Untraced
	NumCauses = iota
)

// String returns the cause's name in losses().
func (c Cause) String() string {
	return [...]string{"events", "map_updates", "faults", "skipped", "unpaired", "strings", "stacks", "untraced"}[c]
}

// A Counter counts one kind of loss at one place in the script.
type Counter struct {
	Cause Cause
	At    diag.Span // may be the zero Span
	// What happened, such as "division by zero" or "map 'seen' was full".
	What   string
	Remedy string // may be ""
}
