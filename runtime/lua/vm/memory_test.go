package vm_test

import (
	"runtime"
	"testing"

	"gtr/runtime/lua/vm"
)

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTablesStaySmall(t *testing.T) {
	for name, source := range map[string]string{
		"keyed by pid":      "for pid = 4000000, 1, -40000 do t[pid] = true end",
		"keys come and go":  "for i = 1, 1000000 do t[i] = true t[i - 100] = nil end",
		"string keys":       "t.kept = true for i = 1, 200000 do local key = 'k' .. i rawset(t, key, i) t[key] = nil end",
		"emptied in a walk": "for i = 1, 200000 do t[-i] = true end for key in pairs(t) do t[key] = nil end",
		"a popped list":     "for i = 1, 100000 do table.insert(t, i) end while #t > 10 do table.remove(t) end",
		"a queue":           "local head = 1 for tail = 1, 1000000 do t[tail] = tail if tail > 100 then t[head], head = nil, head + 1 end end",
		"powers of two":     "for i = 0, 40 do t[1 << i] = true end",
		"part of a string":  "local text = ('x'):rep(1 << 24) t[1], t[2] = text:sub(1, 3), text:match('..')",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, vm.Options{})
			before := liveBytes()
			m.mustRun("t = {} " + source)
			if grown := liveBytes() - before; grown > 256<<10 {
				t.Errorf("the table holds %d KiB", grown>>10)
			}
		})
	}
}

func TestWalksSeeEachKeyOnceWhileTablesAreRebuilt(t *testing.T) {
	newMachine(t, vm.Options{}).expect(`
		local t, size, wrong = setmetatable({}, {__name = "kept"}), 0, 0
		math.randomseed(1)
		for round = 1, 40 do
			for _ = 1, math.random(3000) do
				local key = math.random(2) == 1 and math.random(-2000, 2000) or "k" .. math.random(1e6)
				if not t[key] then t[key], size = round, size + 1 end
			end
			local seen, visits, before, share = {}, 0, size, round % 4 / 3
			-- A for loop walks the table itself if it is given next, and otherwise calls the iterator.
			for key in round % 3 == 0 and next or function(...) return next(...) end, t do
				if seen[key] then wrong = wrong + 1 end
				seen[key], visits = true, visits + 1
				if math.random() < share then t[key], size = nil, size - 1 else t[key] = -round end
			end
			if visits ~= before then wrong = wrong + 1 end
		end
		print(wrong, getmetatable(t).__name)`, "0\tkept")
}

func TestCoroutinesLeaveNoGoroutines(t *testing.T) {
	const abandon = "for _ = 1, 200 do coroutine.wrap(function() pcall(coroutine.yield) print('resumed') end)() end"
	before := runtime.NumGoroutine()
	m := newMachine(t, vm.Options{})
	for range 20 {
		m.expect(abandon+" collectgarbage()", "")
	}
	if waiting := runtime.NumGoroutine() - before; waiting > 2000 {
		t.Errorf("%d of 4000 dropped coroutines still have a goroutine", waiting)
	}
	if err := m.Close(); err != nil {
		t.Fatal(err)
	}
	for range 1000 {
		runtime.Gosched()
	}
	if left := runtime.NumGoroutine() - before; left > 10 || m.output.Len() > 0 {
		t.Errorf("Close leaves %d goroutines, and output %q", left, m.output)
	}
}
