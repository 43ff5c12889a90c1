// Package shortage tells a file that is absent from one that could not be read because gtr ran
// out of descriptors or memory.
//
// Much of /proc and /sys is optional: a process may have ended, or the kernel may lack a
// feature. Readers therefore take a failed read to mean "not there". That conclusion is wrong
// when the read failed for lack of resources, and this package keeps those failures as errors.
// It imports only the standard library.
package shortage

import (
	"errors"
	"os"
	"syscall"
)

// Is reports whether err says that descriptors or memory have run out.
func Is(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// Only returns err if it is a shortage, and nil otherwise.
func Only(err error) error {
	if Is(err) {
		return err
	}
	return nil
}

// ReadOptional returns the text of a file that may be absent or forbidden, in which case the
// text is "". It fails only for a shortage.
func ReadOptional(path string) (string, error) {
	text, err := os.ReadFile(path)
	return string(text), Only(err)
}
