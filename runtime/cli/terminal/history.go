package terminal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A History is the list of earlier entries. Its file has a JSON object on each line, with the text
// in "entry". Unknown fields and lines are ignored but preserved, so different releases can share
// the file. The zero History has no file.
type History struct {
	// Warn is called, at most once, if the file cannot be written.
	Warn func(error)

	path    string
	entries []string
}

type historyLine struct {
	Entry string `json:"entry"`
}

// historySize is how many entries are kept. The file may grow to twice that.
const historySize = 2000

// OpenHistory reads a history file, and creates it if need be. Even with an error it returns a
// usable History, which then has no file.
func OpenHistory(path string) (*History, error) {
	h := &History{path: path}
	err := h.withFile(func(file *os.File) error {
		text, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		lines := slices.Collect(strings.Lines(string(text)))
		kept := lines[max(len(lines)-historySize, 0):]
		for _, line := range kept {
			var parsed historyLine
			if json.Unmarshal([]byte(line), &parsed) == nil && parsed.Entry != "" {
				h.entries = append(h.entries, parsed.Entry)
			}
		}
		switch {
		case len(lines) > 2*historySize && len(h.entries) > 0:
			if err = file.Truncate(0); err == nil {
				_, err = file.WriteString(strings.TrimSuffix(strings.Join(kept, ""), "\n") + "\n")
			}
		case len(text) > 0 && text[len(text)-1] != '\n': // the last line was cut, as by a full disk
			_, err = file.WriteString("\n")
		}
		return err
	})
	if err != nil {
		h.path = ""
	}
	return h, err
}

// withFile opens the file, and locks it against other gtr processes while use runs.
func (h *History) withFile(use func(*os.File) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the history will not be kept: %w", err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX) // not every file system has locks
	return errors.Join(use(file), file.Close())
}

// Add notes an entry, unless it is blank or the same as the last.
func (h *History) Add(entry string) {
	if strings.TrimSpace(entry) == "" || len(h.entries) > 0 && h.entries[len(h.entries)-1] == entry {
		return
	}
	if h.entries = append(h.entries, entry); h.path == "" {
		return
	}
	err := h.withFile(func(file *os.File) error {
		encoder := json.NewEncoder(file)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(historyLine{entry})
	})
	if err != nil {
		h.path = ""
		h.Warn(err)
	}
}
