package main

import (
	"errors"
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/cli/output"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/site"
)

// withSites calls use with the kernel's sites. With -p, user programs are looked up as that process sees them.
func (call *invocation) withSites(servers *debuginfod.Client, use func(*site.Sites) error) error {
	k, err := call.openKernel()
	if err != nil {
		return err
	}
	defer func() { _ = k.Close() }()
	run := site.Run{Log: output.Discard(), DebugServers: servers}
	if call.pid != 0 {
		process, err := tracee.Find(call.pid)
		if err != nil {
			return err
		}
		defer process.Close()
		run.Target = tracee.Target{Scope: object.OneProcess, Process: process}
	} else if !call.selector.IsEmpty() {
		if run.Target, err = call.openTarget(); err != nil {
			return err
		}
		defer run.Target.Close()
	}
	sites := site.ForRun(k, run)
	defer sites.Close()
	return use(sites)
}

// describeKernel prints the text that describe returns. If describe returns an error too, it still prints the text.
func describeKernel(call *invocation, describe func(*site.Sites) (string, error)) (int, error) {
	log := output.NewLog(call.stderr, nil, call.logOptions())
	servers := debuginfod.New(log)
	defer servers.Close()
	return 0, call.withSites(servers, func(sites *site.Sites) error {
		done := log.Busy("looking")
		text, err := describe(sites)
		done()
		return errors.Join(show(text), err)
	})
}

func list(call *invocation) (int, error) {
	if pair := strings.Join(call.operands, " "); len(call.operands) == 2 && site.IsTypeName(pair) {
		call.operands = []string{pair}
	}
	pattern, err := call.operand("list takes one pattern; quote it, or the shell may expand its *")
	if err != nil {
		return 0, err
	}
	return describeKernel(call, func(sites *site.Sites) (string, error) { return listSites(sites, pattern, call.verbosity > 0) })
}

func listSites(sites *site.Sites, pattern string, verbose bool) (string, error) {
	if site.IsTypeName(pattern) {
		text, err := sites.DescribeType(pattern)
		if err != nil {
			return "", err
		}
		return strings.TrimSuffix(text, "\n") + "\n", nil
	}
	found, err := sites.List(pattern)
	var text strings.Builder
	for _, at := range found {
		text.WriteString(at.Name + "\n")
		if verbose {
			for _, line := range site.Describe(at) {
				text.WriteString("    " + line + "\n")
			}
		}
	}
	return text.String(), err
}

func info(call *invocation) (int, error) {
	if len(call.operands) > 0 {
		return 0, unexpected(call.operands[0], "")
	}
	return describeKernel(call, func(sites *site.Sites) (string, error) {
		var lines []string
		for _, finding := range sites.Report() {
			lines = append(lines, finding.Topic+"\t"+strings.ReplaceAll(finding.Text, "\n", "\n\t"))
		}
		return columns(lines), nil
	})
}
