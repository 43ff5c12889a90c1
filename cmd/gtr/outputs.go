package main

import (
	"errors"
	"io"
	"os"

	"gtr/runtime/export/outfile"
)

// outputSettings say where the results go.
type outputSettings struct {
	output string
}

func (s *outputSettings) outputFlags() []flag {
	return []flag{
		{"output", "o", "FILE", "write the results to a file", setText(&s.output)},
	}
}

func outputFlagNames() (names []string) {
	for _, f := range new(outputSettings).outputFlags() {
		names = append(names, f.long)
	}
	return names
}

// withOutputs is withHost with the results sent where the flags say.
func withOutputs(call *invocation, run func(*host) (int, error)) (status int, err error) {
	var results io.Writer = os.Stdout
	if call.output != "" {
		file, failure := outfile.Create(call.output)
		if failure != nil {
			return 0, failure
		}
		defer func() {
			if err != nil {
				file.Discard()
			} else {
				err = errors.Join(file.Keep(), file.Close())
			}
		}()
		results = file
	}
	err = withHost(call, results, func(h *host) (err error) {
		status, err = run(h)
		return err
	})
	return status, err
}
