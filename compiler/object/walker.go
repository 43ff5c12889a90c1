package object

import (
	"regexp"
	"slices"

	"gtr/compiler/types"
)

// A Walker finds the frames of one language runtime, as a part of each walk of a user stack. Package
// runtime/stack/language describes what its Lua source may use.
type Walker struct{ Language, Source string }

// Settings returns the names that the source reads as settings.NAME, in the order in which they
// follow RuntimeSettings.
func (w Walker) Settings() (names []string) {
	for _, match := range regexp.MustCompile(`settings\.(\w+)`).FindAllStringSubmatch(w.Source, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// The Runtimes map is a hash that the host fills, and that tells a walk which walker to run. A key
// is the id of a process that has a runtime, or the frame at offset 0 of a runtime's file. The
// second kind serves a process that the host has not seen yet, from the first frame in that file.
// These are the offsets of the 64-bit words in a value.
const (
	RuntimeWalker = iota * types.WordSize // the index in Setting.Walkers
	RuntimeCode                           // the number of the runtime's file
	// RuntimeBias is the file's load bias in a process. For a file, it is a place in its code as an
	// offset, less the same place as an address.
	RuntimeBias
	// RuntimeCheck is the sum of a process's start_code and start_stack. It keeps the entry from
	// being used after an exec, or for another process with the same id.
	RuntimeCheck
	RuntimeSettings
	RuntimeSize = RuntimeSettings + MaxSettings*types.WordSize

	MaxSettings = 120
	MaxRuntimes = 1 << 13
)

// MaxFunctions is how many functions the walkers can define in one run.
const MaxFunctions = 1 << 18

// IsFunction reports whether the number is that of a function which a walker has defined. Such a
// number is CodeAnonymous plus 1 to MaxFunctions, and only the walker's runtime knows what the
// offsets in it mean.
func (c Code) IsFunction() bool { return c-CodeAnonymous-1 < MaxFunctions }

// A walker that defines a function reports it on the ring CodeReports. These are the offsets of the
// record's 64-bit words, and then of the bytes of its parts, which follow each other directly.
const (
	DefinitionCode = iota * types.WordSize
	DefinitionPID
	DefinitionRuntime // as RuntimeCode
	DefinitionBias
	DefinitionWords
	DefinitionLengths = DefinitionWords + MaxDefinitionWords*types.WordSize
	DefinitionParts   = DefinitionLengths + MaxDefinitionParts*types.WordSize

	MaxDefinitionWords = 6
	MaxDefinitionParts = 4
	MaxPartSize        = 1024
)
