// Package host assembles the parts of a run: a source, a session, the sinks and a Lua VM.
//
// Live, Replay and Test differ only in their source, and share the rest. The package may
// import every other in runtime except the REPL, which is built on it.
package host

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/cli/option"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/container"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/lua/api"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/session/live"
	"gtr/runtime/session/replay"
	"gtr/runtime/sink"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/text"
	"gtr/runtime/sink/trace"
	"gtr/runtime/site"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

// A Config has what every kind of run needs. Only Kernel is required.
type Config struct {
	Kernel *kernel.Kernel
	// Results and Messages are discarded if they are nil.
	Results, Messages io.Writer
	Log               output.LogOptions
	JSON              bool
	// Screen is set if Results is a terminal.
	Screen *api.Screen
	// ByContainer is as in live.Config.
	ByContainer bool
	// Files, if it is set, gets what --save and --metrics ask for.
	Files *sink.Files

	// Duration and Timestamps are as in session.Config.
	Duration   time.Duration
	Timestamps bool

	// VM gives the script's standard input and modules. The host sets its output streams.
	VM      vm.Options
	Options *option.Set
	// OptionsOnly is as in api.Config.
	OptionsOnly bool
	// FetchesDebugFiles allows the servers that the environment names.
	FetchesDebugFiles bool
}

// A Host is a Lua VM with all that a script needs in order to run.
type Host struct {
	Session *session.Session
	VM      *vm.VM
	Tracer  *api.Tracer
	Results *output.Stream
	Log     *output.Log
	Tables  text.Tables
	// Live is nil for a replay or a test.
	Live *live.Source
	// DebugServers is nil unless debug files are fetched.
	DebugServers *debuginfod.Client

	config      Config
	exporter    *sink.Exporter // nil without Files
	closeSource func()
}

// Live returns a host whose probes run in the kernel. It fills in the fields of tracing that config has too.
func Live(config Config, tracing live.Config) *Host {
	h := newHost(config)
	tracing.Kernel, tracing.Log, tracing.Duration = config.Kernel, h.Log, config.Duration
	tracing.DebugServers, tracing.ByContainer = h.DebugServers, config.ByContainer
	if files := config.Files; files != nil {
		tracing.Saving, tracing.Spans = files.SaveEvents(), files.SaveSpans
	}
	h.Live = live.New(tracing)
	h.closeSource = h.Live.Close
	machine := recording.ThisMachine(h.Live.Names, config.Kernel)
	if config.Files != nil && config.Files.SaveAnything() {
		// Without this, the first kernel frame would hold up the events behind it.
		go machine.KernelMapping("")
	}
	var names unix.Utsname
	_ = unix.Uname(&names) // It fails only for a bad pointer.
	info := trace.Run{
		Host: unix.ByteSliceToString(names.Nodename[:]), Release: unix.ByteSliceToString(names.Release[:]),
		Machine: unix.ByteSliceToString(names.Machine[:]), CPUs: config.Kernel.Target().CPUs, Command: os.Args,
		Start: h.Live.Now(), WallStart: time.Now().UnixNano(),
	}
	h.assemble(api.Live(h.Live), h.Live.Codec, sink.Run{
		Info: info, Machine: machine, TargetPID: tracing.Target.PID(), Store: h.Live.Store, TargetName: tracing.Target.ProcessName(),
	})
	return h
}

// Replay returns a host whose events come from a recording.
func Replay(config Config, name string, input perfdata.Input) (*Host, error) {
	h := newHost(config)
	space := addrspace.New(addrspace.Config{Kernel: config.Kernel, DebugServers: h.DebugServers})
	// Only gtr's own recordings have cgroups, and they have their names too, so this directory is never asked.
	names := value.NewLiveNames(config.Kernel, space, &container.Directory{}, h.Log)
	player, err := recording.Open(name, input, recording.Local{Machine: recording.ThisMachine(names, config.Kernel), Space: space})
	if err != nil {
		space.Close()
		return nil, err
	}
	sites, codec := site.New(config.Kernel), value.NewCodec(player)
	h.closeSource = func() {
		space.Close()
		sites.Close()
	}
	store := state.NewStore(state.Config{Codec: codec, Log: h.Log, Replay: true})
	h.assemble(api.Replay(replay.New(player, names, h.Log), sites), codec, sink.Run{Info: player.Run, Machine: player, TargetPID: player.Target, Store: store})
	return h, nil
}

// Test returns a host whose events come from a test that uses the module gtr.test.
func Test(config Config, harness api.Harness) *Host {
	h, simulation := newHost(config), api.NewSimulation(harness)
	codec := value.NewCodec(simulation.Names())
	h.assemble(simulation, codec, sink.Run{Store: state.NewStore(state.Config{Codec: codec, Log: h.Log})})
	// A test need not finish its run.
	h.closeSource = h.Session.Stop
	return h
}

func newHost(config Config) *Host {
	var wrap output.Wrapper
	if config.JSON {
		wrap = sink.WrapText
	}
	h := &Host{config: config, Results: output.NewStream(orDiscard(config.Results), wrap)}
	h.Log = output.NewLog(orDiscard(config.Messages), h.Results, config.Log)
	if config.FetchesDebugFiles {
		h.DebugServers = debuginfod.New(h.Log)
	}
	return h
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// assemble builds the sinks, the session and the VM around a source.
func (h *Host) assemble(backend api.Backend, codec *value.Codec, run sink.Run) {
	config := h.config
	out := h.newOutput(codec)
	sessionConfig := session.Config{
		Source: backend.Source(), Printer: out.Text, Store: run.Store, Results: h.Results, Log: h.Log,
		Duration: config.Duration, Timestamps: config.Timestamps,
	}
	if out.JSON != nil {
		sessionConfig.Printer = out.JSON
	}
	if config.Files != nil {
		run.Log, run.Now, run.Losses = h.Log, backend.Source().Now, func() loss.List { return h.Session.Losses() }
		h.exporter = sink.NewExporter(config.Files, run)
		sessionConfig.Exporter, out.Exporter = h.exporter, h.exporter
	}
	h.Session = session.New(sessionConfig)
	config.VM.Stdout, config.VM.Stderr = h.Results, h.Log
	h.VM = vm.New(config.VM)
	if config.Options == nil {
		config.Options = &option.Set{}
	}
	h.Tracer = api.Open(api.Config{
		VM: h.VM, Session: h.Session, Backend: backend, Options: config.Options, OptionsOnly: config.OptionsOnly,
		Kernel: config.Kernel, Store: run.Store, Log: h.Log, Output: out,
	})
}

func (h *Host) newOutput(codec *value.Codec) api.Output {
	out := api.Output{Results: h.Results, Screen: h.config.Screen, ByContainer: h.config.ByContainer}
	if h.config.Files != nil && !h.config.JSON {
		out.StackFile = h.config.Files.StacksInPlaceOfText()
	}
	if h.Tables.Codec = codec; out.Screen != nil {
		// Some terminals wrap a line that fills the last column.
		h.Tables.Style = text.Style{Colour: out.Screen.Colour, Columns: func() int {
			columns, _ := out.Screen.Size()
			return columns - 1
		}}
	}
	if out.Text = text.NewPrinter(h.Results, h.Log, h.Tables); h.config.JSON {
		out.JSON = sink.NewJSON(h.Results, out.Text)
	}
	return out
}

// FinishFiles completes the Files after the session has run. It returns runErr, which is the
// session's error, together with any of its own.
func (h *Host) FinishFiles(runErr error) error {
	status, _ := h.Session.Exited()
	return errors.Join(runErr, h.exporter.Finish(runErr != nil || status != 0 || h.Session.Signalled()))
}

// Close closes the script's files, detaches its probes, and releases all that is in the kernel.
func (h *Host) Close() error {
	defer h.DebugServers.Close()
	defer h.closeSource()
	return h.VM.Close()
}
