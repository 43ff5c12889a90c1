package workload

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// doKernelStep does the steps that reach chosen functions inside the kernel.
func doKernelStep(name string, n []int64) error {
	switch name {
	case "pwrites": // pwrites=N writes i bytes at offset 1000*i of the file "written", for i from 1 to N
		return pwrites(int(n[0]))
	case "words": // words=A,B,... writes those 64-bit words to MarkerFD
		data, err := binary.Append(nil, binary.LittleEndian, n)
		_, _ = unix.Write(MarkerFD, data)
		return err
	case "futex": // futex=COUNT,BITS wakes no one; BITS is do_futex's seventh argument
		const wakeBitset = 10
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(new(uint32))), wakeBitset, uintptr(n[0]), 0, 0, uintptr(n[1]))
		return nil
	case "groups": // groups=N gives one thread N supplementary groups
		return unix.Setgroups(make([]int, n[0]))
	case "connect": // connect=PORT,MSS sets TCP_MAXSEG, and connects to itself on 127.0.0.9 and ::1
		return errors.Join(
			connect(unix.AF_INET, &unix.SockaddrInet4{Port: int(n[0]), Addr: [4]byte{127, 0, 0, 9}}, int(n[1])),
			connect(unix.AF_INET6, &unix.SockaddrInet6{Port: int(n[0]), Addr: [16]byte{15: 1}}, int(n[1])),
		)
	case "epolls": // epolls=N makes one write to NestedFD wake N epolls, each inside the next
		return wakeNestedEpolls(int(n[0]))
	case "pollers": // pollers=T,MILLISECONDS
		return pollInThreads(int(n[0]), time.Duration(n[1])*time.Millisecond)
	case "compat": // compat=VALUE runs a 32-bit program whose one call has a marker's number and arguments
		return runCompat(uint16(n[0]))
	}
	return doPerfStep(name, n)
}

func pwrites(count int) error {
	fd, err := unix.Open("written", unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, 0o640)
	for i := 1; i <= count && err == nil; i++ {
		_, err = unix.Pwrite(fd, bytes.Repeat([]byte("x"), i), 1000*int64(i))
	}
	return err
}

func connect(family int, address unix.Sockaddr, mss int) error {
	server, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	client, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(
		unix.SetsockoptInt(server, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(server, address), unix.Listen(server, 1),
		unix.SetsockoptInt(client, unix.IPPROTO_TCP, unix.TCP_MAXSEG, mss), unix.Connect(client, address),
	)
}

// NestedFD is the descriptor that the step epolls writes to.
const NestedFD = 99

func wakeNestedEpolls(depth int) error {
	source, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return err
	}
	for inner := source; depth > 0; depth-- {
		outer, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return err
		}
		if err := unix.EpollCtl(outer, unix.EPOLL_CTL_ADD, inner, &unix.EpollEvent{Events: unix.EPOLLIN}); err != nil {
			return err
		}
		inner = outer
	}
	if err := unix.Dup3(source, NestedFD, unix.O_CLOEXEC); err != nil {
		return err
	}
	_, err = unix.Write(NestedFD, binary.NativeEndian.AppendUint64(nil, 1))
	return err
}

// pollInThreads makes all the threads block at the same time in a poll that returns 0 when it times out. Then each
// thread in turn makes a poll that returns 2 at once.
func pollInThreads(threads int, wait time.Duration) error {
	var started, waited sync.WaitGroup
	var turn sync.Mutex
	started.Add(threads)
	waited.Add(threads)
	return inThreads(threads, func() {
		// Block SIGURG, with which the Go runtime would interrupt the poll.
		_ = unix.PthreadSigmask(unix.SIG_BLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (unix.SIGURG - 1)}}, nil)
		started.Done()
		started.Wait()
		_, _ = unix.Poll([]unix.PollFd{{Fd: -1}}, int(wait.Milliseconds()))
		waited.Done()
		waited.Wait()
		turn.Lock()
		defer turn.Unlock()
		_, _ = unix.Poll([]unix.PollFd{{Fd: MarkerFD}, {Fd: MarkerFD}}, 0)
	})
}

// compatCode returns a 32-bit program that makes one system call and exits with 0. The call has the number that
// lseek has for 64-bit programs. That is creat on x86 and ustat on Arm, and both fail on these arguments.
func compatCode(value uint16) (elf.Machine, []byte) {
	var code []byte
	word := func(w uint32) { code = binary.LittleEndian.AppendUint32(code, w) }
	if runtime.GOARCH == "arm64" {
		move := func(register, n uint32) { word(0xe3000000 | n>>12<<16 | register<<12 | n&0xfff) } // movw
		for _, call := range [][3]uint32{{unix.SYS_LSEEK, MarkerFD, uint32(value)}, {1, 0, 0}} {
			move(7, call[0])
			move(0, call[1])
			move(1, call[2])
			word(0xef000000) // svc 0
		}
		return elf.EM_ARM, code
	}
	const eax, ecx, ebx, esi, edi = 0, 1, 3, 6, 7
	move := func(register byte, n uint32) { code = append(code, 0xb8+register); word(n) }
	for _, call := range [][3]uint32{{unix.SYS_LSEEK, MarkerFD, uint32(value)}, {1, 0, 0}} {
		move(eax, call[0])
		move(ebx, call[1])
		move(ecx, call[2])
		move(edi, call[1]) // the registers that a 64-bit call would use
		move(esi, call[2])
		code = append(code, 0xcd, 0x80) // int 0x80
	}
	return elf.EM_386, code
}

func runCompat(value uint16) error {
	const base, headerSize, segmentSize, armEABI5 = 0x100000, 52, 32, 5 << 24
	machine, code := compatCode(value)
	size := uint32(headerSize + segmentSize + len(code))
	headers := struct {
		elf.Header32
		elf.Prog32
	}{
		elf.Header32{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS32), byte(elf.ELFDATA2LSB), 1},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Flags: armEABI5,
			Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog32{Type: uint32(elf.PT_LOAD), Vaddr: base, Filesz: size, Memsz: size, Flags: uint32(elf.PF_R | elf.PF_X), Align: 1 << 16},
	}
	image, err := binary.Append(nil, binary.LittleEndian, headers)
	if err != nil {
		return err
	}
	if err := os.WriteFile("compat", append(image, code...), 0o755); err != nil {
		return err
	}
	if err := exec.Command("./compat").Run(); err != nil {
		return fmt.Errorf("the 32-bit program: %w", err)
	}
	return nil
}
