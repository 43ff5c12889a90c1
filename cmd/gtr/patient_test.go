package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"time"
)

// A patient is a process of testdata/faults/patient.c, which is examined through its memory.
type patient struct {
	process   *os.Process
	code      []byte // as the file has it
	addresses map[string]uint64
}

func findPatient(pid int) (*patient, error) {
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
	p := &patient{addresses: map[string]uint64{text.Name: text.Addr}}
	for _, symbol := range symbols {
		p.addresses[symbol.Name] = symbol.Value
	}
	if p.code, err = text.Data(); err == nil {
		p.process, err = os.FindProcess(pid)
	}
	return p, err
}

func (p *patient) complaints() (all []string) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", p.process.Pid))
	if err != nil {
		return []string{"the patient has ended"}
	}
	defer func() { _ = memory.Close() }()
	read := func(name string, size int) []byte {
		data := make([]byte, size)
		_, _ = memory.ReadAt(data, int64(p.addresses[name])) // if it has just ended, it makes no progress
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
