package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	includeLine = regexp.MustCompile(`(?m)^\s*#\s*include\s*[<"](\S+)[>"].*$`)
	errorLine   = regexp.MustCompile(`(?m)^\s*#\s*(error|warning)\b(.*\\\n)*.*$`)
	// fallback matches the definition of a default value, which an architecture may have replaced.
	fallback   = regexp.MustCompile(`(?m)^(#ifndef \w+\n)#\s*define \w+[ \t]+[^\\\n]+$`)
	configName = regexp.MustCompile(`\bCONFIG_\w+`)
	// overEnums matches an expression whose only names are enum constants, once its casts are gone.
	overEnums = regexp.MustCompile(`^([()<|&~+\-]|\d\w*|_*[A-Z][A-Z0-9_]*)+$`)
)

// kernelPrelude has what the headers expect from others that are not read.
const kernelPrelude = `#define __KERNEL__
#define __BITS_PER_LONG 64
#define BITS_PER_LONG 64
#define __LITTLE_ENDIAN 1234
#define __LITTLE_ENDIAN_BITFIELD
#define __force
#define __bitwise
#define __ALIGN_MASK(x, mask) (((x) + (mask)) & ~(mask))
#define HZ (10 + 990 * CONFIGURED)
#define CONFIG_64BIT 1
#define CONFIG_MMU 1
#line 1 "linux/kernel.h"
#ifdef __aarch64__
#define PAGE_SHIFT (12 + 4 * CONFIGURED)
#else
#define PAGE_SHIFT 12
#endif
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define PAGE_MASK (~(PAGE_SIZE - 1))
#define IS_ENABLED(x) CONFIGURED
#define IS_BUILTIN(x) CONFIGURED
#define IS_MODULE(x) 0
#define IS_REACHABLE(x) CONFIGURED
`

// readKernelHeaders reads each tree twice, with all configuration options off and with all on. The kernel's own
// constants change between versions and configurations, so it keeps only those on which all the readings agree. One
// from include/uapi may also be absent from some, since it never changes.
func readKernelHeaders(trees []string, arch string) (map[string]cHeader, error) {
	var readings []map[string]preprocessed
	for _, tree := range trees {
		text := kernelTree{tree, arch}.join()
		for _, options := range []string{"#define CONFIGURED 0\n", "#define CONFIGURED 1\n" + allOptions(text)} {
			reading, err := preprocess(arch, options+kernelPrelude+text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", tree, err)
			}
			readings = append(readings, reading)
		}
	}
	headers := map[string]cHeader{}
	for _, name := range strings.Fields(kernelHeaders) {
		headers[name] = cHeader{kernelTree{trees[0], arch}.knownIncludes(name), map[string]cDefinition{}}
	}
	for name, newest := range readings[0] {
		header, isPublic := strings.CutPrefix(newest.file, "uapi/")
		sameValue, sameText := newest.value != "", overEnums.MatchString(newest.text) && newest.usesEnum
		for _, reading := range readings {
			if other, found := reading[name]; found || !isPublic {
				sameValue, sameText = sameValue && other.value == newest.value, sameText && other.text == newest.text
			}
		}
		switch constants := headers[header].constants; {
		case constants == nil || strings.HasPrefix(name, "__UAPI_"):
		case sameValue:
			constants[name] = cDefinition{newest.value, newest.kind}
		case sameText && newest.kind == "define":
			constants[name] = cDefinition{"(" + newest.text + ")", newest.kind}
		}
	}
	return headers, nil
}

func allOptions(text string) string {
	var defines []string
	for _, name := range configName.FindAllString(text, -1) {
		defines = append(defines, "#define "+name+" 1\n")
	}
	slices.Sort(defines)
	return strings.Join(slices.Compact(defines), "")
}

// A kernelTree is a folder of Linux's headers, as one architecture sees it.
type kernelTree struct{ root, arch string }

// read returns the text of a header, or "" if there is none. A missing one under asm/ is the generic one.
func (t kernelTree) read(name string) string {
	root := t.root
	if strings.HasPrefix(strings.TrimPrefix(name, "uapi/"), "asm/") {
		root = filepath.Join(root, "arch", strings.Replace(t.arch, "amd64", "x86", 1))
	}
	text, err := os.ReadFile(filepath.Join(root, "include", name))
	if err != nil && root != t.root {
		return t.read(strings.Replace(name, "asm/", "asm-generic/", 1))
	}
	return string(text)
}

// join returns the text of all of kernelHeaders. A tree that has not been built cannot be compiled, so the headers that
// those include are left out, but for the generic parts of the public ones under asm/.
func (t kernelTree) join() string {
	var inline func(name string) string
	inline = func(name string) string {
		return includeLine.ReplaceAllStringFunc(errorLine.ReplaceAllString(t.read(name), ""), func(line string) string {
			if included := includeLine.FindStringSubmatch(line)[1]; strings.HasPrefix(name, "uapi/") && strings.HasPrefix(included, "asm-generic/") {
				return inline("uapi/" + included)
			}
			return ""
		})
	}
	var all strings.Builder
	for _, name := range strings.Fields(kernelHeaders) {
		fmt.Fprintf(&all, "\n#line 1 %q\n%s", "uapi/"+name, inline("uapi/"+name))
		if !strings.HasPrefix(name, "asm/") {
			fmt.Fprintf(&all, "\n#line 1 %q\n%s", name, fallback.ReplaceAllString(inline(name), "$1"))
		}
	}
	return all.String()
}

// knownIncludes returns the nearest of kernelHeaders that a header includes, under any condition.
func (t kernelTree) knownIncludes(header string) (found []string) {
	known, seen := strings.Fields(kernelHeaders), map[string]bool{header: true}
	var visit func(name string)
	visit = func(name string) {
		for _, match := range includeLine.FindAllStringSubmatch(t.read(name)+t.read("uapi/"+name), -1) {
			included := strings.TrimPrefix(match[1], "uapi/")
			if seen[included] {
				continue
			}
			if seen[included] = true; slices.Contains(known, included) {
				found = append(found, included)
			} else {
				visit(included)
			}
		}
	}
	visit(header)
	return found
}
