package perf

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A Call records the arguments and the result of one perf_event_open system call.
type Call struct {
	Attr            unix.PerfEventAttr
	PID, CPU, Flags int
	FD              int
	Err             error
}

// A Log is called with each Call, for verbose output. It may be nil.
type Log func(Call)

func (log Log) open(attr unix.PerfEventAttr, pid, cpu, flags int) (*Event, error) {
	c := Call{Attr: attr, PID: pid, CPU: cpu, Flags: flags | unix.PERF_FLAG_FD_CLOEXEC}
	c.FD, c.Err = unix.PerfEventOpen(&attr, pid, cpu, -1, c.Flags)
	if log != nil {
		log(c)
	}
	if c.Err != nil {
		return nil, os.NewSyscallError("perf_event_open", c.Err)
	}
	return &Event{fd: c.FD, cpu: cpu, Opened: c}, nil
}

func (c Call) String() string {
	text := fmt.Sprintf("perf_event_open: pid %d  cpu %d  group_fd -1  flags %#x", c.PID, c.CPU, c.Flags)
	if c.Err != nil {
		return fmt.Sprintf("%s failed: %v", text, c.Err)
	}
	return fmt.Sprintf("%s = %d", text, c.FD)
}

// Describe returns a line for each field of attr that is not 0, under the name that the
// kernel's header gives it.
func Describe(attr unix.PerfEventAttr) string {
	text := "perf_event_attr:"
	add := func(name, verb string, value uint64) {
		if value != 0 {
			text += fmt.Sprintf("\n  %-16s "+verb, name, value)
		}
	}
	addSet := func(name string, value uint64, members string) {
		var set []string
		for i, member := range strings.Fields(members) {
			if value>>i&1 != 0 {
				set = append(set, member)
			}
		}
		if set != nil {
			text += fmt.Sprintf("\n  %-16s %s", name, strings.Join(set, "|"))
		}
	}
	either := func(second bool, names ...string) string {
		if second {
			return names[1]
		}
		return names[0]
	}
	add("type", "%d", uint64(attr.Type))
	add("size", "%d", uint64(attr.Size))
	add("config", "%#x", attr.Config)
	add(either(attr.Bits&unix.PerfBitFreq != 0, "sample_period", "sample_freq"), "%d", attr.Sample)
	addSet("sample_type", attr.Sample_type, "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW")
	addSet("read_format", attr.Read_format, "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST")
	bits := attr.Bits
	for name := range strings.FieldsSeq(`disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv
		exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all
		exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid
		context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id
		inherit_thread remove_on_exec`) {
		width := 1
		if name == "precise_ip" {
			width = 2
		}
		add(name, "%d", bits&(1<<width-1))
		bits >>= width
	}
	add(either(attr.Bits&unix.PerfBitWatermark != 0, "wakeup_events", "wakeup_watermark"), "%d", uint64(attr.Wakeup))
	add("bp_type", "%d", uint64(attr.Bp_type))
	add(either(attr.Bp_type != 0, "config1", "bp_addr"), "%#x", attr.Ext1)
	add(either(attr.Bp_type != 0, "config2", "bp_len"), "%#x", attr.Ext2)
	add("clockid", "%d", uint64(attr.Clockid))
	return text
}
