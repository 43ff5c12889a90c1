package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gtr/compiler/builtin/manual"
	"gtr/scripts"
)

func definitions(call *invocation) (int, error) {
	folder, err := call.operand("")
	switch {
	case err != nil:
		return 0, err
	case folder == "":
		return 0, show(manual.Definitions())
	}
	// The modules get a folder of their own, so that they replace none of the user's.
	files := map[string]string{"gtr.meta.lua": manual.Definitions()}
	err = fs.WalkDir(scripts.Library(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(scripts.Library(), name)
		files[filepath.Join("gtr-library", name)] = string(text)
		return err
	})
	if err == nil {
		folder, err = filepath.Abs(folder)
	}
	if err == nil {
		err = writeFiles(folder, files)
	}
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(os.Stderr, "gtr: written; beside your scripts, put a .luarc.json with:\n{\"runtime.version\": \"Lua 5.4\", \"workspace.library\": [%q]}\n", folder)
	return 0, nil
}

func writeFiles(folder string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(folder, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			return fmt.Errorf("cannot write into %s: %w", folder, err)
		}
	}
	return nil
}
