package addrspace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/mapwatch"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/stack/language"
)

// runtimes keeps track of the language runtimes in traced processes, and tells the walkers of them
// through the Runtimes map. The Space's lock guards it.
type runtimes struct {
	builds map[object.Code]*build
	// entered has the processes that are in the map, with their object.RuntimeCheck.
	entered map[int]uint64
	// starting has the processes whose runtimes are not ready yet.
	starting  map[int]bool
	functions map[object.Code]function
	// lacksWalkers is set once a batch takes user stacks without the walkers, and unexpected if that
	// is because the target seemed to have no use for them.
	lacksWalkers, unexpected bool
	noticed                  map[string]bool
}

// A build is a file that a runtime has recognised.
type build struct {
	language.Build
	index int // in Config.Runtimes
	code  *code
}

func newRuntimes() runtimes {
	return runtimes{
		builds: map[object.Code]*build{}, entered: map[int]uint64{}, starting: map[int]bool{},
		functions: map[object.Code]function{}, noticed: map[string]bool{},
	}
}

func (r *runtimes) whyNoWalkers() error {
	switch {
	case !r.lacksWalkers:
		return nil
	case r.unexpected:
		return errors.New("gtr saw no way for the target to start that runtime; trace its process with -p")
	}
	return errors.New("the script's probes are too large to have them; take a stack in fewer places")
}

// noticeNative says, once, why stacks will lack the frames of a runtime.
func (s *Space) noticeNative(index int, why error) {
	text := fmt.Sprintf("stacks will have no %s frames: %v", s.config.Runtimes[index].Name, why)
	if !s.runtimes.noticed[text] {
		s.runtimes.noticed[text] = true
		s.config.Notice("%s", text)
	}
}

// recognize finds out whether an open file is a runtime's.
func (s *Space) recognize(c *code) {
	if s.tables == nil || c.file == nil || s.runtimes.builds[c.number] != nil {
		return
	}
	for index, r := range s.config.Runtimes {
		found, err := r.Recognize(c.binary)
		if err != nil {
			s.noticeNative(index, err)
		}
		if found == nil {
			continue
		}
		b := &build{found, index, c}
		s.runtimes.builds[c.number] = b
		if shift, isOne := c.codeShift(); isOne {
			_ = s.storeRuntime(uint64(c.number.Frame(0)), b, nil, shift, 0) // It may need a process.
		}
		return
	}
}

// codeShift returns an offset in the file's code less the same place's address, and whether that
// is the same for all of its code.
func (c *code) codeShift() (shift uint64, isOne bool) {
	var shifts []uint64
	for _, segment := range c.segments {
		if segment.IsCode {
			shift = segment.Offset - segment.Address
			shifts = append(shifts, shift)
		}
	}
	return shift, len(slices.Compact(shifts)) == 1
}

// storeRuntime makes an entry in the Runtimes map. It reports false if the runtime is not ready.
func (s *Space) storeRuntime(key uint64, b *build, process *language.Process, bias, check uint64) (settled bool) {
	settings, err := b.Settings(process)
	if errors.Is(err, language.ErrNotReady) {
		return false
	}
	var value [object.RuntimeSize]byte
	put := func(offset int, word uint64) { binary.LittleEndian.PutUint64(value[offset:], word) }
	put(object.RuntimeWalker, uint64(b.index))
	put(object.RuntimeCode, uint64(b.code.number))
	put(object.RuntimeBias, bias)
	put(object.RuntimeCheck, check)
	for i, name := range walkerOf(s.config.Runtimes[b.index]).Settings() {
		setting, given := settings[name]
		if !given && err == nil {
			err = fmt.Errorf("gtr has no value for its walker's setting %s", name)
		}
		put(object.RuntimeSettings+i*types.WordSize, uint64(setting))
	}
	if err == nil {
		err = s.programs.runtimes.Put(key, value[:])
	}
	if err == nil && process != nil {
		err = s.runtimes.whyNoWalkers()
	}
	if err != nil {
		s.noticeNative(b.index, err)
	}
	s.programs.state.At(object.CodeHasRuntimes).Store(1)
	return true
}

func (s *Space) deleteRuntime(key uint64) {
	_ = s.programs.runtimes.Delete(key)
}

// buildOf returns the runtime whose file a mapping has, or nil.
func (s *Space) buildOf(m locate.Mapping) *build {
	if c := s.mapped[fileOf(m)]; c != nil {
		return s.runtimes.builds[c.number]
	}
	return nil
}

// followRuntime enters a process in the Runtimes map if one of some mappings is a runtime's. If the
// runtime is not ready, it keeps trying in the background.
func (s *Space) followRuntime(pid int, mappings ...locate.Mapping) {
	hasRuntime := slices.ContainsFunc(mappings, func(m locate.Mapping) bool { return s.buildOf(m) != nil })
	if !hasRuntime || s.runtimes.starting[pid] || s.enterProcess(pid) {
		return
	}
	s.runtimes.starting[pid] = true
	s.background.Go(func() {
		// The pause grows slowly, since the runtime's first frames come soon after it is ready.
		for pause, settled := time.Millisecond, false; !settled; pause = min(pause+pause/8, sweepPeriod) {
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(pause):
			}
			s.mu.Lock()
			if settled = s.enterProcess(pid); settled {
				delete(s.runtimes.starting, pid)
			}
			s.mu.Unlock()
		}
	})
}

// enterProcess reports false if it is too early to enter the process.
func (s *Space) enterProcess(pid int) (settled bool) {
	view, listed := mapwatch.ViewOf(pid)
	if view == nil {
		return true
	}
	defer func() { _ = view.Close() }()
	// These are read before the mappings. If an exec comes between the two, the entry is never used.
	code, stack := tracee.StartOfCodeAndStack(listed)
	if code != 0 && s.runtimes.entered[pid] == code+stack {
		return true
	}
	for _, m := range view.Mappings() {
		b := s.buildOf(m)
		if b == nil {
			continue
		}
		bias := b.code.biasOf(m)
		if code == 0 || !s.storeRuntime(uint64(pid), b, &language.Process{PID: pid, Bias: bias}, bias, code+stack) {
			return false
		}
		s.runtimes.entered[pid] = code + stack
		break
	}
	return true
}

// biasOf returns the load bias that one of the file's executable mappings implies.
func (c *code) biasOf(m locate.Mapping) uint64 {
	for _, segment := range c.segments {
		if segment.IsCode && m.Offset < segment.Offset+segment.Size {
			return m.Start - m.Offset + segment.Offset - segment.Address
		}
	}
	return 0
}

// forgetEndedRuntimes removes the processes that have ended from the Runtimes map.
func (s *Space) forgetEndedRuntimes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := range s.runtimes.entered {
		if isGone(pid) {
			delete(s.runtimes.entered, pid)
			s.deleteRuntime(uint64(pid))
		}
	}
}
