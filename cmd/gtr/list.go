package main

import (
	"errors"
	"strings"

	"gtr/runtime/provider"
)

// describeKernel shows what describe has to say of the kernel's sites, even
// if it has an error too.
func describeKernel(call *invocation, describe func(*provider.Sites) (string, error)) (int, error) {
	k, err := call.openKernel()
	if err != nil {
		return 0, err
	}
	defer func() { _ = k.Close() }()
	text, err := describe(provider.New(k))
	return 0, errors.Join(show(text), err)
}

func list(call *invocation) (int, error) {
	if pair := strings.Join(call.operands, " "); len(call.operands) == 2 && provider.IsTypeName(pair) {
		call.operands = []string{pair}
	}
	pattern, err := call.operand("list takes one pattern; quote it, or the shell may expand its *")
	if err != nil {
		return 0, err
	}
	return describeKernel(call, func(sites *provider.Sites) (string, error) {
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
			if call.verbose {
				for _, line := range provider.Describe(site) {
					text.WriteString("    " + line + "\n")
				}
			}
		}
		return text.String(), err
	})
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
