package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A preprocessed is a macro without parameters, or an enum's constant.
type preprocessed struct {
	file, kind string
	// text is what a macro expands to, without casts and spaces.
	text     string
	usesEnum bool
	// value is the number as a C literal, or "" if the name stands for something else.
	value string
}

var (
	// The groups are a file's name, a macro's name, and a declaration of an enum or of a simple typedef.
	markOrName = regexp.MustCompile(`(?m)^# \d+ "([^"]*)"|^#define (_*[A-Z]\w*) |(\benum\s*\w*\s*\{[^{}]*\}|\btypedef [\w\s]+;)`)
	expansion  = regexp.MustCompile(`(?m)^"(\w+)" (.+)$`)
)

func runGCC(arch, text string, flags ...string) (string, error) {
	compiler := map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"}[arch]
	gcc := exec.Command(compiler, append(flags, "-E", "-w", "-")...)
	gcc.Stdin, gcc.Stderr = strings.NewReader(text), os.Stderr
	out, err := gcc.Output()
	return string(out), err
}

// preprocess returns the names that some C defines. gcc expands the macros, and cdef does the arithmetic.
func preprocess(arch, text string) (map[string]preprocessed, error) {
	listing, err := runGCC(arch, text, "-dD")
	if err != nil {
		return nil, err
	}
	found, scope := map[string]preprocessed{}, cdef.NewScope(target.ArchNamed(arch), nil)
	var file string
	var questions strings.Builder
	for _, match := range markOrName.FindAllStringSubmatch(listing, -1) {
		switch file = cmp.Or(match[1], file); {
		case match[2] != "" && file[0] != '<':
			fmt.Fprintf(&questions, "\n%q %[1]s", match[2])
			if found[match[2]].kind == "" {
				found[match[2]] = preprocessed{file: file, kind: "define"}
			}
		case match[3] != "":
			// A declaration that needs something from a header that was not read gives no constants.
			if next, constants, err := scope.Declare(cdef.Locate(directive.ReplaceAllString(match[3], ""), diag.Span{})); err == nil {
				scope = next
				for _, constant := range constants {
					found[constant.Name] = preprocessed{file: file, kind: "enum", value: literal(scope, constant.Name)}
				}
			}
		}
	}
	// The C library also makes each enum's constant a macro for itself, inside the enum, so that #ifdef sees it.
	for name, d := range found {
		if d.kind == "enum" && strings.Contains(listing, "#define "+name+" "+name+"\n") {
			d.kind = "define"
			found[name] = d
		}
	}
	answers, err := runGCC(arch, text+questions.String()+"\n", "-P")
	for _, match := range expansion.FindAllStringSubmatch(answers, -1) {
		if d, isAsked := found[match[1]]; isAsked && d.value == "" {
			d.value, d.text = literal(scope, match[2]), strings.ReplaceAll(cast.ReplaceAllString(strings.ReplaceAll(match[2], "( ", "("), ""), " ", "")
			d.usesEnum = d.value != "" && strings.Contains(d.text, "_")
			found[match[1]] = d
		}
	}
	return found, err
}

func literal(scope *cdef.Scope, expression string) string {
	value, err := scope.Evaluate(expression)
	if err != nil {
		return ""
	}
	if isNegative, _ := scope.Evaluate("(" + expression + ") < 0"); value < 0 && isNegative == 0 {
		return fmt.Sprintf("%#x", uint64(value))
	}
	return strconv.FormatInt(value, 10)
}
