// Package scripts holds the Lua that is built into gtr.
package scripts

import (
	"embed"
	"io/fs"
)

//go:embed lib tools
var files embed.FS

// Library returns the modules that require finds.
func Library() fs.FS { return folder("lib") }

// Tools returns the scripts that run by name, each in NAME.lua.
func Tools() fs.FS { return folder("tools") }

func folder(name string) fs.FS {
	sub, _ := fs.Sub(files, name) // fails only on a malformed name
	return sub
}
