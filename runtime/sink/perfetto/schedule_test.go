package perfetto

import (
	"bytes"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

func TestScheduleDecodesByTheSchema(t *testing.T) {
	var data bytes.Buffer
	w := NewWriter(&data, example.Run())
	a, b := trace.Thread{PID: 10, TID: 11, Comm: "a\x1b", Priority: 120}, trace.Thread{PID: 20, TID: 21, Comm: "b", Priority: 98}
	example.Must(t, w.WriteWakeup(&trace.Wakeup{Time: 1000, CPU: 2, WokenCPU: 1, Waker: a, Woken: b, Interrupt: true}))
	example.Must(t, w.WriteSwitch(&trace.Switch{Time: 1500, CPU: 2, Prev: a, Next: b, State: 2}))
	example.Must(t, w.Flush())
	example.Must(t, w.WriteSwitch(&trace.Switch{Time: 2000, CPU: 2, Prev: b, Next: b}))
	example.Must(t, w.Close())

	example.Contains(t, decode(t, data.Bytes()),
		`thread { pid: 20 tid: 21 thread_name: "b" }`,
		// The first switch is the one that Perfetto discards, and the second says who the waker is.
		`ftrace_events { cpu: 2 compact_sched { switch_timestamp: 1000 switch_timestamp: 0 switch_timestamp: 500 `+
			`switch_prev_state: 0 switch_prev_state: 0 switch_prev_state: 2 switch_next_pid: 0 switch_next_pid: 11 switch_next_pid: 21 `+
			`switch_next_prio: 120 switch_next_prio: 120 switch_next_prio: 98 intern_table: "swapper" intern_table: "a\\x1b" intern_table: "b" `+
			`switch_next_comm_index: 0 switch_next_comm_index: 1 switch_next_comm_index: 2 `+
			`waking_timestamp: 1000 waking_pid: 21 waking_target_cpu: 1 waking_prio: 98 waking_comm_index: 2 waking_common_flags: 8 } }`,
		// The thread was last seen running at 2000, so its run lasts until then.
		`ftrace_events { cpu: 2 compact_sched { switch_timestamp: 2001 switch_prev_state: 0 switch_next_pid: 0 `)
}
