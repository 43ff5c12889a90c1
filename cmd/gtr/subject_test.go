package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"time"
)

// A subject is a running process of testdata/faults/patient.c. The tests read its memory to check that tracing has
// left no breakpoint or raised semaphore, and that it is still running.
type subject struct {
	process   *os.Process
	code      []byte // the .text section, as it is in the file
	addresses map[string]uint64
}

func findSubject(pid int) (*subject, error) {
	file, err := elf.Open(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	symbols, err := file.Symbols()
	if err != nil {
		return nil, err
	}
	text := file.Section(".text")
	p := &subject{addresses: map[string]uint64{text.Name: text.Addr}}
	for _, symbol := range symbols {
		p.addresses[symbol.Name] = symbol.Value
	}
	if p.code, err = text.Data(); err == nil {
		p.process, err = os.FindProcess(pid)
	}
	return p, err
}

func (p *subject) problems() (all []string) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", p.process.Pid))
	if err != nil {
		return []string{"the patient has ended"}
	}
	defer func() { _ = memory.Close() }()
	read := func(name string, size int) []byte {
		data := make([]byte, size)
		_, _ = memory.ReadAt(data, int64(p.addresses[name])) // If it has just ended, that shows as a lack of progress.
		return data
	}
	turns := read("turns", 8)
	if !bytes.Equal(read(".text", len(p.code)), p.code) {
		all = append(all, "the patient's code is changed")
	}
	if !bytes.Equal(read("patient_tick_semaphore", 2), []byte{0, 0}) {
		all = append(all, "the patient's semaphore is raised")
	}
	if time.Sleep(5 * time.Millisecond); bytes.Equal(read("turns", 8), turns) {
		all = append(all, "the patient makes no progress")
	}
	return all
}
