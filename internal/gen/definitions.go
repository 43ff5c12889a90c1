package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A param is one argument of a system call, as C declares it.
type param struct{ typ, name string }

var (
	definition = regexp.MustCompile(`(?m)^(COMPAT_|SYSCALL32_)?(?:SYSCALL_)?DEFINE\d\(([^{;]*?)\)\s*(?:#.*\s*)*\{`)
	comment    = regexp.MustCompile(`(?s)/\*.*?\*/`)
	// A 32-bit program passes a 64-bit argument in two registers, which these macros declare.
	halves = regexp.MustCompile(`(?:compat_arg_u64_dual|SC_ARG64)\((\w+)\)`)
)

// readDefinitions returns the parameters of the entry points that are defined in some folders, by names such as
// sys_read and compat_sys_open. If there are several definitions, it uses the first.
func readDefinitions(source string, folders ...string) (map[string][]param, error) {
	found := map[string][]param{}
	for _, folder := range folders {
		err := filepath.WalkDir(filepath.Join(source, folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".c" {
				return err
			}
			text, err := os.ReadFile(path)
			if !strings.Contains(string(text), "SYSCALL") {
				return err
			}
			for _, match := range definition.FindAllStringSubmatch(comment.ReplaceAllString(string(text), ""), -1) {
				words := strings.Split(halves.ReplaceAllString(match[2], "u64, $1"), ",")
				name := "sys_" + strings.TrimSpace(words[0])
				if match[1] != "" {
					name = "compat_" + name
				}
				if _, known := found[name]; !known && len(words)%2 == 1 {
					found[name] = pairUp(words[1:])
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func pairUp(words []string) (params []param) {
	for pair := range slices.Chunk(words, 2) {
		tokens := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(pair[0], "*", " * ")), func(token string) bool { return token == "__user" })
		typ := strings.NewReplacer("* const", "*const", "* *", "**").Replace(strings.Join(tokens, " "))
		params = append(params, param{typ, strings.TrimSpace(pair[1])})
	}
	return params
}

// parseParams reads arguments as declare writes them.
func parseParams(text string) (params []param) {
	for declaration := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name := strings.LastIndexAny(declaration, " *") + 1
		params = append(params, param{strings.TrimSpace(declaration[:name]), declaration[name:]})
	}
	return params
}

func declare(params []param) string {
	var all []string
	for _, p := range params {
		all = append(all, strings.Replace(p.typ+" "+p.name, "* ", "*", 1))
	}
	return strings.Join(all, ", ")
}
