package main

import (
	"strings"

	"gtr/runtime/cli/host"
)

// convert prints a bpftrace script as Lua. It needs a host, since the types of the probes' arguments shape the code.
func convert(call *invocation) (int, error) {
	call.onlyCompiles = true
	return 0, call.withHost(call.hostConfig(), call.liveHost, func(h *host.Host) error {
		lua, err := call.translate(h, true)
		if err != nil {
			return err
		}
		return show(strings.TrimSuffix(lua.Text, "\n") + "\n")
	})
}
