// Package all lists the language runtimes whose frames gtr shows.
package all

import (
	"gtr/runtime/stack/language"
	"gtr/runtime/stack/language/hotspot"
	"gtr/runtime/stack/language/python"
)

// Runtimes returns them.
func Runtimes() []language.Runtime {
	return []language.Runtime{
		python.Runtime(),
		hotspot.Runtime(),
	}
}
