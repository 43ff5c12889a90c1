package main

import (
	"errors"
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/provider"
	"gtr/runtime/tracee"
)

// withSites gives the kernel's sites, with files as the process of -p sees them.
func (call *invocation) withSites(use func(*provider.Sites) error) error {
	k, err := call.openKernel()
	if err != nil {
		return err
	}
	defer func() { _ = k.Close() }()
	sites := provider.New(k)
	defer sites.Close()
	if call.pid != 0 {
		process, err := tracee.Find(call.pid)
		if err != nil {
			return err
		}
		defer process.Close()
		sites.SetTarget(object.OneProcess, nil, process)
	}
	return use(sites)
}

// describeKernel shows what describe has to say of the kernel's sites, even
// if it has an error too.
func describeKernel(call *invocation, describe func(*provider.Sites) (string, error)) (int, error) {
	return 0, call.withSites(func(sites *provider.Sites) error {
		done := call.newLog(nil).Busy("looking")
		text, err := describe(sites)
		done()
		return errors.Join(show(text), err)
	})
}

func list(call *invocation) (int, error) {
	if pair := strings.Join(call.operands, " "); len(call.operands) == 2 && provider.IsTypeName(pair) {
		call.operands = []string{pair}
	}
	pattern, err := call.operand("list takes one pattern; quote it, or the shell may expand its *")
	if err != nil {
		return 0, err
	}
	return describeKernel(call, func(sites *provider.Sites) (string, error) { return listSites(sites, pattern, call.verbosity > 0) })
}

func listSites(sites *provider.Sites, pattern string, verbose bool) (string, error) {
	if provider.IsTypeName(pattern) {
		text, err := sites.DescribeType(pattern)
		if err != nil {
			return "", err
		}
		return strings.TrimSuffix(text, "\n") + "\n", nil
	}
	found, err := sites.List(pattern)
	var text strings.Builder
	for _, site := range found {
		text.WriteString(site.Name + "\n")
		if verbose {
			for _, line := range provider.Describe(site) {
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
	return describeKernel(call, func(sites *provider.Sites) (string, error) {
		var lines []string
		for _, finding := range sites.Report() {
			lines = append(lines, finding.Topic+"\t"+strings.ReplaceAll(finding.Text, "\n", "\n\t"))
		}
		return columns(lines), nil
	})
}
