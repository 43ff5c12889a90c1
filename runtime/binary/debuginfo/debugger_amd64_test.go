package debuginfo

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/internal/scan"
)

// observe runs a program with a breakpoint at each place, and returns what the
// arguments held at each hit. ptrace's registers are laid out as pt_regs is.
func observe(t *testing.T, program string, places ...Place) (hits []string) {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, err := os.StartProcess(program, []string{program}, &os.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = process.Kill(), process.Release() }()
	d := debugger{t: t, pid: process.Pid}
	d.wait()
	original := map[uint64][]byte{}
	for _, place := range places {
		original[place.Address] = d.read(place.Address, 1)
	}
	for address := range original {
		d.write(address, []byte{int3})
	}
	for d.check(syscall.PtraceCont(d.pid, 0)); d.wait(); d.check(syscall.PtraceCont(d.pid, 0)) {
		d.check(syscall.PtraceGetRegs(d.pid, &d.regs))
		d.regs.Rip--
		for _, place := range places {
			if place.Address == d.regs.Rip {
				hits = append(hits, d.show(place.Args()))
			}
		}
		d.check(syscall.PtraceSetRegs(d.pid, &d.regs))
		d.write(d.regs.Rip, original[d.regs.Rip])
		d.check(syscall.PtraceSingleStep(d.pid))
		d.wait()
		d.write(d.regs.Rip, []byte{int3})
	}
	return hits
}

const int3 = 0xcc

type debugger struct {
	t    *testing.T
	pid  int
	regs syscall.PtraceRegs
}

func (d *debugger) check(err error) {
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *debugger) wait() (trapped bool) {
	var status syscall.WaitStatus
	_, err := syscall.Wait4(d.pid, &status, 0, nil)
	d.check(err)
	if !status.Exited() && status.StopSignal() != syscall.SIGTRAP {
		d.t.Fatalf("the program has status %#x", status)
	}
	return !status.Exited()
}

func (d *debugger) read(address uint64, size int) []byte {
	data := make([]byte, size)
	_, err := syscall.PtracePeekData(d.pid, uintptr(address), data)
	d.check(err)
	return data
}

func (d *debugger) write(address uint64, data []byte) {
	_, err := syscall.PtracePokeData(d.pid, uintptr(address), data)
	d.check(err)
}

// show gives a value of several words as those words, with colons between.
func (d *debugger) show(args []target.Arg) string {
	regs, err := binary.Append(nil, binary.LittleEndian, &d.regs)
	d.check(err)
	register := func(offset int64) uint64 { return binary.LittleEndian.Uint64(regs[offset:]) }
	var shown []string
	for _, arg := range args {
		size, _ := btf.Sizeof(arg.Type)
		var data []byte
		switch at := arg.Loc; at.Kind {
		case target.InContext:
			data = regs[at.Offset:]
		case target.InPieces:
			for _, piece := range *at.Pieces {
				if piece.Loc.Kind == target.InContext {
					data = append(data, regs[piece.Loc.Offset:][:piece.Size]...)
				}
			}
		case target.Indirect:
			data = d.read(register(at.Register)+uint64(at.Offset), size)
		case target.Sum:
			data = binary.LittleEndian.AppendUint64(nil, register(at.Register)+uint64(at.Offset))
		case target.Constant:
			data = binary.LittleEndian.AppendUint64(nil, uint64(at.Offset))
		}
		if data == nil || len(data) < size {
			shown = append(shown, arg.Name+"=?")
			continue
		}
		var words []string
		for c := (scan.Cursor{Rest: data[:size]}); len(c.Rest) > 0; {
			width := uint64(min(len(c.Rest), 8))
			words = append(words, fmt.Sprint(scan.SignExtend(c.Fixed(width), 8*width)))
		}
		shown = append(shown, arg.Name+"="+strings.Join(words, ":"))
	}
	return strings.Join(shown, " ")
}
