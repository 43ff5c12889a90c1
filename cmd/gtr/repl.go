package main

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"gtr/runtime/cli/host"
	"gtr/runtime/cli/repl"
	"gtr/runtime/cli/terminal"
)

func runREPL(call *invocation) (int, error) {
	if len(call.operands) > 0 {
		return 0, unexpected(call.operands[0], "a command goes after --, and .load reads a script")
	}
	if err := call.setScript(inlineScript("")); err != nil {
		return 0, err
	}
	// Only the REPL reads standard input. The command and io.read get /dev/null.
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer func() { _ = nothing.Close() }()
	call.stdin, call.commandAttributes.Files[0], call.interactive = nothing, nothing, true
	if !terminal.Is(os.Stdin) || !terminal.Is(os.Stderr) {
		return call.runLive(func(h *host.Host) (int, error) { return repl.OnPipe(replConfig(h), os.Stdin).Run() })
	}

	screen, err := terminal.Open(os.Stdin, os.Stderr)
	if err != nil {
		return 0, err
	}
	defer screen.Close()
	results := screen.NewStream()
	if call.stderr, call.sharesScreen = screen.NewStream(), true; terminal.Is(os.Stdout) {
		call.outputs.Stdout = results
	}
	commandOutput, err := pipeTo(screen.NewStream())
	if err != nil {
		return 0, err
	}
	defer func() { _ = commandOutput.Close() }()
	call.commandAttributes = os.ProcAttr{Files: []*os.File{nothing, commandOutput, commandOutput}, Sys: &syscall.SysProcAttr{Setsid: true}}
	return call.runLive(func(h *host.Host) (int, error) {
		log := h.Log
		log.Notice("each entry is Lua; .help tells more, and Ctrl-D ends")
		if command := h.Live.Target.Command; command != nil {
			log.Notice("%s will start with the first probe", command.Name)
		}
		history := openHistory(func(err error) { log.Notice("%v", err) })
		return repl.OnTerminal(replConfig(h), repl.Terminal{Screen: screen, Results: results, History: history}).Run()
	})
}

func replConfig(h *host.Host) repl.Config {
	return repl.Config{
		Host: h, Explain: explain,
		List: func(pattern string, verbose bool) (string, error) {
			return listSites(h.Live.Sites, pattern, verbose)
		},
	}
}

func pipeTo(stream *terminal.Stream) (*os.File, error) {
	from, to, err := os.Pipe()
	if err == nil {
		stream.Limit(true)
		go func() {
			_, _ = io.Copy(stream, from) // Writing to a stream cannot fail.
			_ = from.Close()
		}()
	}
	return to, err
}

func openHistory(warn func(error)) *terminal.History {
	path, given := os.LookupEnv("GTR_HISTORY")
	if !given {
		path = historyPath()
	}
	if path == "" {
		return &terminal.History{}
	}
	history, err := terminal.OpenHistory(path)
	if history.Warn = warn; err != nil {
		warn(err)
	}
	return history
}

// historyPath returns the default path of the history file. Under sudo -E, HOME belongs to an ordinary user, who
// could add entries for root to recall and run. Root's history is therefore kept in /root in that case.
func historyPath() string {
	home, state := os.Getenv("HOME"), os.Getenv("XDG_STATE_HOME")
	if info, err := os.Stat(home); err == nil && os.Geteuid() == 0 && info.Sys().(*syscall.Stat_t).Uid != 0 {
		home, state = "/root", ""
	}
	if home == "" && state == "" {
		return ""
	}
	return filepath.Join(cmp.Or(state, filepath.Join(home, ".local/state")), "gtr/history.jsonl")
}
