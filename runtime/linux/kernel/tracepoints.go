package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gtr/dsl/diag"
)

// Tracefs returns where tracefs is mounted, or "" if gtr uses a detached mount of its own.
func (k *Kernel) Tracefs() (place string, err error) {
	_, place, err = k.tracefs.open()
	return place, err
}

// Tracepoints returns the classic tracepoints as GROUP:NAME, sorted.
func (k *Kernel) Tracepoints() ([]string, error) {
	text, err := k.tracefs.read("available_events")
	if err != nil {
		return nil, unreadable("the list of tracepoints", err)
	}
	names := strings.Fields(text)
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Format returns the layout of a tracepoint's record.
func (k *Kernel) Format(group, name string) (*Format, error) {
	what := fmt.Sprintf("the format of tracepoint %s:%s", group, name)
	text, err := k.tracefs.read("events/" + group + "/" + name + "/format")
	if err != nil {
		return nil, unreadable(what, err)
	}
	format, err := ParseFormat(text)
	if err != nil {
		return nil, unreadable(what, err)
	}
	return format, nil
}

// unreadable explains a failure to read tracefs. A refusal despite enough privileges may be
// due to lockdown.
func unreadable(what string, err error) error {
	if _, explained := errors.AsType[*diag.MachineError](err); explained {
		return err
	}
	report := &diag.MachineError{Problem: fmt.Sprintf("cannot read %s: %v", what, err)}
	if errors.Is(err, fs.ErrPermission) {
		if CheckPrivileges() == nil {
			if lack := CheckFeatures(); lack != nil {
				return lack
			}
		}
		report.Remedy = "run as root or with CAP_DAC_READ_SEARCH"
	}
	return report
}
