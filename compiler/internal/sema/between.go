package sema

import (
	"cmp"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/syntax"
)

// The fields of an open span.
const (
	spanStart = "start"
	spanArgs  = "args"
	spanMark  = "mark"
	// A start that is skipped has no fields, so any of them may be nil. The result of enter is therefore in a
	// record of its own, where it keeps its type.
	spanEntered = "entered"
	spanSaved   = "saved"
)

// spanKeyField is the field of an open span's key that has the result of the script's key function.
var spanKeyField = types.Key{Name: "key"}

// checkBetween checks a span from one site to another, at one of those sites. Its code is what a
// script would write by hand with a map.
func (c *checker) checkBetween() {
	between, at := c.probe.Between, c.probe.At
	c.site.consulted, c.site.atReturn = true, c.site.Entry != nil
	open := statePlace{state: between.Open, key: c.spanKey(), at: at}
	if between.Ends[c.site.Site] {
		ended := c.newLabel()
		c.path(func() { c.endSpan(open, ended) })
		c.place(ended, at)
		c.stopIfUnreachable()
	}
	if between.Starts[c.site.Site] {
		c.startSpan(open)
	}
}

// runAtSite calls a function that takes the site's arguments and its result.
func (c *checker) runAtSite(fn *capture.Function) term {
	return c.run(fn, arguments{}, c.resultFor(fn, known{}))
}

// resultFor returns the second argument of a function. That is the call's result at a return, if the function uses it.
func (c *checker) resultFor(fn *capture.Function, otherwise value) value {
	if c.site.atReturn && usesParam(fn.Def, 1) {
		return c.memory.returnValue(fn.Def.At)
	}
	return otherwise
}

// spanKey returns what pairs this firing with another. It ends the firing if there is nothing.
// A task can exit with a span open, and the kernel reuses its id, so an id goes with its task's start time.
func (c *checker) spanKey() *Node {
	between, at := c.probe.Between, c.probe.At
	if between.ByGoroutine {
		g := target.Arg{Loc: target.Location{Kind: target.InContext, Offset: c.kernel.Arch.Goroutine}}
		return positional([]*Node{c.word(OpPID, at), c.word(OpProcessStart, at), c.node(term{c.memory.readArg(g, OpSiteWord, at), at})})
	}
	if between.Key == nil {
		return positional([]*Node{c.word(OpTID, at), c.word(OpThreadStart, at)})
	}
	result := c.runAtSite(between.Key)
	key := c.node(result)
	c.leaveUnless(term{key, result.at})
	// Two sites often give one address as a pointer and as an integer, or with different types.
	key = c.present(key)
	if key.Type.Kind == types.Pointer {
		key = c.word(OpConvert, at, key)
	}
	stored := c.shapes.shapeOf(between.Open).Key
	if i := stored.FieldIndex(spanKeyField); i >= 0 && stored.Fields[i].Type.Kind != types.None && stored.Fields[i].Type.Kind != key.Type.Kind {
		fail(result.at, "it must return the same kind of value at both ends", "the span's key is %s here, and of another kind at its other end", withArticle(key.Type))
	}
	var process []*Node
	if between.InProcess {
		process = []*Node{c.word(OpPID, at), c.word(OpProcessStart, at)}
	}
	whole := positional(process)
	whole.addField(spanKeyField, key)
	return whole
}

// leaveUnless ends the firing if t is nil or false.
func (c *checker) leaveUnless(t term) { c.jumpIf(t, false, c.abort, list{}) }

// present returns a node with the type that the tests so far have left it.
func (c *checker) present(n *Node) *Node {
	return &Node{Op: OpNarrow, Type: c.env.typeOf(n), Args: []*Node{n}}
}

func (c *checker) openSpan(open statePlace) term {
	return term{c.state.stateIndex(open.state, term{open.key, open.at}, open.at), open.at}
}

func (c *checker) countUnpaired(unless term, when bool, what string) {
	paired := c.newLabel()
	c.path(func() {
		c.jumpIf(unless, when, paired, list{})
		c.add(&Node{Op: OpUnpaired, At: unless.at, Fault: what})
	})
	c.place(paired, unless.at)
}

func (c *checker) startSpan(open statePlace) {
	probe := c.probe
	if !probe.Between.Ends[c.site.Site] {
		c.countUnpaired(c.openSpan(open), false, "the span started again before it had ended")
	}
	if !probe.Hold {
		c.saveStart(open, nil)
		return
	}
	mark := c.beginHold()
	c.endHoldIfLeft(mark, c.abort, func() { c.saveStart(open, mark) })
}

// saveStart runs enter, and stores the open span. mark is nil unless the span holds.
func (c *checker) saveStart(open statePlace, mark *Node) {
	probe, at := c.probe, open.at
	// A start that is skipped, or has a fault, is kept without a time, so that its end is not unpaired.
	span := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	if probe.Enter != nil {
		c.state.store(open, term{span, at})
		saved := c.node(c.runAtSite(probe.Enter))
		c.jumpIf(term{c.equal(term{saved, at}, term{knownBool(false), at}, at), at}, true, c.abort, list{})
		saved = c.present(saved)
		saved.Type.False = false
		entered := &Node{Op: OpRecord, Type: span.Type}
		entered.addField(types.Key{Name: spanSaved}, saved)
		span = &Node{Op: OpRecord, Type: span.Type}
		span.addField(types.Key{Name: spanEntered}, entered)
	}
	if mark != nil {
		span.addField(types.Key{Name: spanMark}, mark)
	}
	span.addField(types.Key{Name: spanArgs}, c.argsFor(probe.Func.Def))
	span.addField(types.Key{Name: spanStart}, c.word(OpNow, at))
	c.state.store(open, term{span, at})
}

// argsFor returns a record of the site's arguments that a function reads through its first parameter.
func (c *checker) argsFor(def *syntax.Function) *Node {
	keys, others := constantIndexes(def)
	args := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	if others {
		args = c.memory.argsRecord(def.At)
	}
	for _, key := range keys {
		v := c.memory.argument(key, key.at)
		if field := c.fieldKey(key); args.Type.FieldIndex(field) < 0 {
			args.addField(field, cmp.Or(c.memory.wholeValue(v, key.at), c.node(term{known{}, key.at})))
		}
	}
	return args
}

// constantIndexes returns the literals by which a function indexes its first parameter, and whether it has
// other uses for that.
func constantIndexes(def *syntax.Function) (keys []term, others bool) {
	if len(def.Params) == 0 {
		return nil, def.IsVararg
	}
	isParam := func(n syntax.Node) bool {
		name, isName := n.(*syntax.Name)
		return isName && name.Var == def.Params[0]
	}
	syntax.Walk(def, func(n syntax.Node) bool {
		if index, isIndex := n.(*syntax.Index); isIndex && isParam(index.Object) {
			switch key := index.Key.(type) {
			case *syntax.String:
				keys = append(keys, term{knownString(key.Value), key.Span()})
				return false
			case *syntax.Int:
				keys = append(keys, term{knownInt(key.Value), key.Span()})
				return false
			}
		}
		others = others || isParam(n)
		return true
	})
	return keys, others
}

func (c *checker) endSpan(open statePlace, ended *label) {
	probe, at, span := c.probe, open.at, c.openSpan(open)
	if !probe.Between.Starts[c.site.Site] && !probe.Between.EndsAnywhere(c.site.Site) {
		c.countUnpaired(span, true, "the span's start was missed, or came before tracing began")
	}
	c.jumpIf(span, false, ended, list{})
	now := c.word(OpNow, at)
	c.state.store(open, term{known{}, at})
	field := func(name string) term { return term{c.fieldOf(span.value, capture.String(name)), at} }
	c.jumpIf(field(spanStart), false, ended, list{})
	c.jumpIf(field(spanArgs), false, ended, list{})
	var saved value = known{}
	if probe.Enter != nil {
		c.jumpIf(field(spanEntered), false, ended, list{})
		saved = c.fieldOf(field(spanEntered).value, capture.String(spanSaved))
	}
	ns := c.word(OpSub, at, now, c.node(field(spanStart)))
	if probe.Timeline {
		record := object.NewSpanRecord(at)
		c.add(&Node{Op: OpEmit, At: at, Args: []*Node{{Op: OpRecord, Type: record.Type, Args: []*Node{ns, now}}}, Record: record})
	}
	run := func() term {
		return c.run(probe.Func, field(spanArgs).value, c.resultFor(probe.Func, arguments{}), ns, saved)
	}
	if !probe.Hold {
		run()
		return
	}
	c.jumpIf(field(spanMark), false, ended, list{})
	c.endHoldIfLeft(c.node(field(spanMark)), ended, func() {
		c.keepIf(run())
		c.jump(c.abort, list{}) // The hold ends here too.
	})
}
