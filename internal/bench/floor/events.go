package main

import (
	"encoding/binary"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// stream sends the pid and the offset of each lseek through one ring buffer, which it polls, and calls take for
// each.
func (j *job) stream(take func(first, offset uint64)) {
	const size, body, noWakeUp = 4 << 20, 16, 1
	ring := newMap(ebpf.RingBuf, 0, 0, size)
	j.onTyped("sys_enter", entryOf(unix.SYS_LSEEK), j.inCommand(), asm.Instructions{
		asm.Mov.Reg(asm.R7, asm.R0), asm.LoadMapPtr(asm.R1, ring.FD()), asm.Mov.Imm(asm.R2, body), asm.Mov.Imm(asm.R3, 0),
		asm.FnRingbufReserve.Call(), asm.JEq.Imm(asm.R0, 0, "end"), asm.StoreMem(asm.R0, 0, asm.R7, asm.DWord),
	}, register(asm.R1, secondArgument), asm.Instructions{
		asm.StoreMem(asm.R0, 8, asm.R1, asm.DWord), asm.Mov.Reg(asm.R1, asm.R0), asm.Mov.Imm(asm.R2, noWakeUp), asm.FnRingbufSubmit.Call(),
	})
	page := os.Getpagesize()
	ours := must(unix.Mmap(ring.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	kernels := must(unix.Mmap(ring.FD(), int64(page), page+2*size, unix.PROT_READ, unix.MAP_SHARED))
	consumer, producer := (*atomic.Uint64)(unsafe.Pointer(&ours[0])), (*atomic.Uint64)(unsafe.Pointer(&kernels[0]))

	var ended atomic.Bool
	j.release()
	go func() {
		check(j.cmd.Wait())
		ended.Store(true)
	}()
	for last := false; !last; time.Sleep(5 * time.Millisecond) {
		last = ended.Load()
		at := consumer.Load()
		for end := producer.Load(); at < end; at += unix.BPF_RINGBUF_HDR_SZ + body {
			record := kernels[page+int(at%size):]
			if atomic.LoadUint32((*uint32)(unsafe.Pointer(&record[0])))&unix.BPF_RINGBUF_BUSY_BIT != 0 {
				break
			}
			take(binary.LittleEndian.Uint64(record[8:]), binary.LittleEndian.Uint64(record[16:]))
		}
		consumer.Store(at)
	}
}

func (j *job) printEvents() { j.stream(j.printPair) }
