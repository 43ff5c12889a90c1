// Package command runs the programs that the test support needs. It imports only the standard library.
package command

import (
	"bytes"
	"fmt"
	"os/exec"
)

// Output runs a command and returns its standard output. If the command fails, the error includes its standard
// error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
