package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/option"
	"gtr/runtime/cli/terminal"
	"gtr/scripts"
)

// A tool is a script that can be run by its name. It is either built in, or is a file in GTR_PATH that has an @area
// tag.
type tool struct {
	name, source string
	folder       string // "" if it is built in
}

// A toolFolder is a folder of GTR_PATH, or the built-in tools.
type toolFolder struct {
	files  fs.FS
	folder string
}

func (s toolFolder) read(name string) (string, error) {
	saved, err := s.files.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = saved.Close() }()
	file, err := syntax.Read(name, saved)
	if err != nil {
		return "", err
	}
	return file.Text, nil
}

func toolFolders() (all []toolFolder) {
	for _, folder := range libraryPath() {
		all = append(all, toolFolder{os.DirFS(folder), folder})
	}
	return append(all, toolFolder{files: scripts.Tools()})
}

// libraryPath returns the folders of GTR_PATH. It drops empty entries, which would otherwise mean the working
// directory.
func libraryPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("GTR_PATH")), func(folder string) bool { return folder == "" })
}

func findTool(name string) (t tool, found bool) {
	for _, s := range toolFolders() {
		text, err := s.read(name + ".lua")
		if t = (tool{name, text, s.folder}); err == nil && !strings.Contains(name, "/") && (s.folder == "" || option.Tag(t.source, "area") != "") {
			return t, true
		}
	}
	return tool{}, false
}

func allTools() (all []tool) {
	names := map[string]bool{}
	for _, s := range toolFolders() {
		files, _ := fs.Glob(s.files, "*.lua") // fails only on a malformed pattern
		for _, file := range files {
			names[strings.TrimSuffix(file, ".lua")] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if t, found := findTool(name); found {
			all = append(all, t)
		}
	}
	return all
}

func toolNames() (names []string) {
	for _, t := range allTools() {
		names = append(names, t.name)
	}
	return names
}

func (t tool) summary() string {
	summary, _, _ := strings.Cut(option.Description(t.source), "\n")
	return summary
}

func tools(call *invocation) (int, error) {
	name, err := call.operand("")
	switch {
	case err != nil:
		return 0, err
	case name == "":
		return 0, show(toolList())
	}
	t, found := findTool(name)
	if !found {
		hint := cmp.Or(diag.DidYouMean(name, toolNames()), "gtr tools lists them")
		return 0, &diag.MachineError{Problem: "there is no tool " + name, Remedy: hint}
	}
	return 0, show(t.source)
}

func toolList() string {
	byArea, widest := map[string][]tool{}, 0
	for _, t := range allTools() {
		area := cmp.Or(option.Tag(t.source, "area"), "Other")
		byArea[area], widest = append(byArea[area], t), max(widest, len(t.name))
	}
	var sections []string
	for _, area := range slices.Sorted(maps.Keys(byArea)) {
		section := area + ":\n"
		if terminal.TakesColour(os.Stdout) {
			section = terminal.Bold.Of(area+":") + "\n"
		}
		for _, t := range byArea[area] {
			if section += fmt.Sprintf("  %-*s  %s", widest, t.name, t.summary()); t.folder != "" {
				section += " (in " + t.folder + ")"
			}
			section += "\n"
		}
		sections = append(sections, section)
	}
	return strings.Join(sections, "\n")
}
