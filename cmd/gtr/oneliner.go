package main

import (
	"fmt"
	"strings"

	"gtr/dsl/syntax"
	"gtr/runtime/cli/option"
)

// oneLiner returns the function behind gtr probe or gtr span. It wraps the body from the command line in one call
// of that builtin, and runs the result as a script.
func oneLiner(function, parameters string) func(*invocation) (int, error) {
	return func(call *invocation) (int, error) {
		example := fmt.Sprintf("for example: gtr %s syscall:openat 'count(comm())' -- make", function)
		switch {
		case len(call.operands) < 2:
			return 0, &option.UsageError{Problem: function + " needs a site and a body", Hint: example}
		case len(call.operands) > 2:
			return 0, unexpected(call.operands[2], "quote the body, and put -- before a command; "+example)
		}
		sites, body := call.operands[0], call.operands[1]
		call.operands = nil
		// Parse the body alone first, so that a syntax error does not mention the wrapper, which the user never
		// wrote.
		file, err := syntax.Decode("body", []byte(body))
		if err == nil {
			_, err = syntax.Parse(file)
		}
		if err != nil {
			return 0, err
		}
		closing := " end)"
		if strings.Contains(body, "--") { // The body may end in a comment.
			closing = "\nend)"
		}
		if sites = siteList(sites); call.to != "" {
			sites = fmt.Sprintf("{from = %s, to = %s}", sites, siteList(call.to))
		}
		source := fmt.Sprintf("%s(%s, function(%s) %s%s", function, sites, parameters, body, closing)
		if strings.Contains(body, "linux.") { // A probe cannot call require itself.
			source = `local linux = require("linux") ` + source
		}
		if err := call.setScript(newScript(function, function, source, "")); err != nil {
			return 0, err
		}
		return runScript(call)
	}
}

// splitSites splits a comma-separated list of sites. Commas inside a site are kept.
func splitSites(sites string) []string {
	var list []string
	for part := range strings.SplitSeq(sites, ",") {
		if last := len(list) - 1; last >= 0 && (!strings.Contains(part, ":") || isOpen(list[last])) {
			list[last] += "," + part
		} else {
			list = append(list, strings.TrimSpace(part))
		}
	}
	return list
}

// siteList turns a comma-separated list of sites into a Lua string or table.
func siteList(sites string) string {
	list := splitSites(sites)
	for i, site := range list {
		list[i] = luaString(site)
	}
	if len(list) == 1 {
		return list[0]
	}
	return "{" + strings.Join(list, ", ") + "}"
}

// isOpen reports whether a site's text ends inside a PMU's terms or a C++ name's brackets, where a comma does not
// separate sites.
func isOpen(site string) bool {
	count := func(text string) int { return strings.Count(site, text) }
	return strings.HasPrefix(site, "pmu:") && count("/") == 1 || count("<")+count("(") > count(">")+count(")")
}

func luaString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text) + `"`
}
