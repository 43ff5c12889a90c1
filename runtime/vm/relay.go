package vm

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
)

// relayOutput holds back what a command that runs beside the script prints, until the
// returned function is called. Package exec would copy it to a writer that is not
// a file from another goroutine, while the script writes there too.
func relayOutput(command *exec.Cmd) (deliver func() error) {
	hold := func(stream *io.Writer) func() error {
		target, held := *stream, &bytes.Buffer{}
		if _, direct := target.(*os.File); !direct {
			*stream = held
		}
		return func() error {
			_, err := held.WriteTo(target)
			return err
		}
	}
	stdout, stderr := hold(&command.Stdout), hold(&command.Stderr)
	return func() error { return cmp.Or(stdout(), stderr()) }
}
