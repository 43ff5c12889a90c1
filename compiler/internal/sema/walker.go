package sema

import (
	"slices"
	"strings"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/resolve"
)

// A WalkCall is one of the functions in a walker's table walk. It is the Int of an OpWalk.
type WalkCall int64

// The functions. Package runtime/stack/language describes them.
const (
	WalkBias WalkCall = iota
	WalkProcess
	WalkIP
	WalkSP
	WalkFP
	WalkReturns
	WalkThread
	WalkEnded
	WalkRegister // Const is its name
	WalkSetting  // Size is its index
	WalkGet      // Size is the index of the word, from 0
	WalkSet      // likewise
	WalkRead     // Size bytes
	WalkCopy
	WalkCopied // Size bytes
	WalkMix
	WalkHash
	WalkRecall
	WalkRemember
	WalkFind
	WalkDefine // (key, all the words, and an address and a length for each part)
	WalkPush
	WalkDrop
	WalkAgain
	WalkResume
	WalkStop
	WalkIncomplete
)

// WalkerWords is how many words a walker can keep from one frame to the next.
const WalkerWords = 8

// CheckWalker checks a walker's source as the body of a probe function that has no site.
func CheckWalker(kernel *target.Kernel, walker object.Walker) (*Body, error) {
	chunk, err := resolve.File(diag.NewFile("the walker for "+walker.Language, walker.Source))
	if err != nil {
		return nil, err
	}
	probe := &capture.Probe{
		At: chunk.At, Sites: []*target.Site{{Hook: target.RawTracepoint}}, Strings: &capture.Table{},
		Func: &capture.Function{Def: chunk, Globals: map[string]capture.Value{}},
	}
	b := newBatch(kernel, []*capture.Probe{probe}, nil)
	tables := map[string]*capture.Table{"walk": {}, "math": {}, "settings": {Meta: &capture.Table{}}}
	for name, check := range walkerImplementations(walker.Settings()) {
		b.builtins[name] = probeBuiltin{builtin.Builtin{Name: name, Standard: true, Forms: []builtin.Form{{}}}, check}
	}
	for name := range b.builtins {
		if table, field, _ := strings.Cut(name, "."); tables[table] != nil {
			tables[table].Add(capture.String(field), capture.Builtin(name))
		}
	}
	tables["walk"].Add(capture.String("arch"), capture.String(kernel.Arch.Name))
	tables["settings"].Meta.Add(capture.String("__index"), capture.Builtin("setting"))
	for name, table := range tables {
		probe.Func.Globals[name] = table
	}
	found := b.checkProbe(probe)
	return found.checked[0].Func, found.problem
}

func walkerImplementations(settings []string) map[string]implementation {
	type call = *builtinCall
	plain := func(what WalkCall, count int) implementation {
		return one(func(c call) value { return c.walk(what, Node{Args: c.intArgs(0, count)}) })
	}
	sized := func(what WalkCall) implementation {
		return one(func(c call) value {
			size := c.constantInt(c.optionalOr(1, knownInt(types.WordSize)), c.role(1), 1, types.WordSize)
			return c.walk(what, Node{Size: size, Args: c.intArgs(0, 1)})
		})
	}
	word := func(c call) int { return c.constantInt(c.arg(0), c.role(0), 1, WalkerWords) - 1 }
	return map[string]implementation{
		"walk.bias": plain(WalkBias, 0), "walk.process": plain(WalkProcess, 0), "walk.thread": plain(WalkThread, 0),
		"walk.ip": plain(WalkIP, 0), "walk.sp": plain(WalkSP, 0), "walk.fp": plain(WalkFP, 0),
		"walk.returns": plain(WalkReturns, 0), "walk.ended": plain(WalkEnded, 0),
		"walk.read": sized(WalkRead), "walk.copy": plain(WalkCopy, 2), "walk.copied": sized(WalkCopied),
		"walk.hash": plain(WalkHash, 3), "walk.recall": plain(WalkRecall, 1), "walk.remember": plain(WalkRemember, 2),
		"walk.find": plain(WalkFind, 1), "walk.push": plain(WalkPush, 2), "walk.drop": plain(WalkDrop, 0),
		"walk.again": plain(WalkAgain, 0), "walk.resume": plain(WalkResume, 3), "walk.stop": plain(WalkStop, 0),
		"walk.incomplete": plain(WalkIncomplete, 0),

		"walk.define":   one(call.defineFunction),
		"walk.register": one(call.innermostRegister),
		"walk.mix":      one(func(c call) value { return c.walk(WalkMix, Node{Args: c.intArgs(0, max(len(c.exact()), 1))}) }),
		"walk.get":      one(func(c call) value { return c.walk(WalkGet, Node{Size: word(c)}) }),
		"walk.set":      one(func(c call) value { return c.walk(WalkSet, Node{Size: word(c), Args: c.intArgs(1, 2)}) }),
		"setting": one(func(c call) value {
			index := slices.Index(settings, c.constantString(c.arg(1), "a setting's name"))
			if index < 0 || index >= object.MaxSettings {
				fail(c.at, "", "a walker can have %d settings, each written as settings.NAME", object.MaxSettings)
			}
			return c.walk(WalkSetting, Node{Size: index})
		}),
	}
}

func (call *builtinCall) walk(what WalkCall, n Node) value {
	n.Op, n.Int, n.Type, n.At = OpWalk, int64(what), types.Integer(), call.at
	return call.add(&n)
}

func (call *builtinCall) intArgs(from, to int) (args []*Node) {
	for i := from; i < to; i++ {
		args = append(args, call.intArg(i))
	}
	return args
}

func (call *builtinCall) innermostRegister() value {
	name := call.constantString(call.arg(0), call.role(0))
	if _, exists := call.kernel.Arch.Registers[name]; !exists {
		fail(call.at, "", "%s has no register '%s'", call.kernel.Arch.Name, name)
	}
	return call.walk(WalkRegister, Node{Const: capture.String(name)})
}

func (call *builtinCall) defineFunction() value {
	args, count := call.intArgs(0, 1), len(call.exact())
	if count%2 != 0 || count > 2+2*object.MaxDefinitionParts {
		fail(call.at, "", "walk.define takes a key, a list of words, and up to %d addresses with their lengths", object.MaxDefinitionParts)
	}
	for i := range int64(object.MaxDefinitionWords) {
		word := term{call.index(call.arg(1), term{knownInt(i + 1), call.at}, call.at), call.at}
		if call.isNil(word) {
			word.value = knownInt(0)
		}
		args = append(args, call.integer(word, call.role(1)))
	}
	return call.walk(WalkDefine, Node{Args: append(args, call.intArgs(2, count)...)})
}
