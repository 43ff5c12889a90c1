package perf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"gtr/runtime/internal/shortage"
)

// A cpuList is an open sysfs file that lists CPUs. It can be read again and again, which needs
// no further descriptor.
type cpuList struct{ *os.File }

// openCPUList opens the list "online" or "present". Neither depends on gtr's own affinity.
func openCPUList(name string) (cpuList, error) {
	file, err := os.Open("/sys/devices/system/cpu/" + name)
	return cpuList{file}, cpuListError(err)
}

func (l cpuList) read() ([]int, error) {
	text := make([]byte, 32<<10) // enough for every other one of 8,192 CPUs
	n, err := l.ReadAt(text, 0)
	if errors.Is(err, io.EOF) && n > 0 {
		err = nil
	}
	return parseRanges(strings.TrimSpace(string(text[:n]))), cpuListError(err)
}

func cpuListError(err error) error {
	switch {
	case err == nil:
		return nil
	case shortage.Is(err):
		return fmt.Errorf("cannot tell which CPUs are online: %w", err)
	}
	return errors.New("cannot tell which CPUs are online: /sys is not mounted")
}

func listedCPUs(name string) ([]int, error) {
	list, err := openCPUList(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = list.Close() }()
	return list.read()
}

// isOffline reports whether a CPU is known to be offline, which excuses a failure to open an
// event on it. A list that cannot be read excuses nothing.
func isOffline(cpu int) bool {
	online, err := listedCPUs("online")
	return err == nil && !slices.Contains(online, cpu)
}
