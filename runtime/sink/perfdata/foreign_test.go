package perfdata

// These tests make up files of perf's, with what a real run seldom or never gives.

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

var timed = attr{period: 1, sampleType: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CALLCHAIN, bits: unix.PerfBitSampleIDAll}

// piped returns a file in the pipe format, with one event.
func piped(a attr, fill func(*buffer)) []byte {
	b := buffer(fileMagic)
	b.u64(pipeHeaderSize)
	b.record(recordAttr, 0, func() { b.attr(a) })
	fill(&b)
	return b
}

func (b *buffer) words(kind, misc int, words ...uint64) {
	b.record(kind, misc, func() {
		for _, word := range words {
			b.u64(word)
		}
	})
}

// sample writes a sample of the event timed.
func (b *buffer) sample(tid int, time uint64, chain ...uint64) {
	b.words(unix.PERF_RECORD_SAMPLE, 0, append([]uint64{pair(tid, tid), time, uint64(len(chain))}, chain...)...)
}

// shuffledRounds returns rounds of samples that are as far out of order as perf allows, and their sorted times.
func shuffledRounds(random *rand.Rand, count int) (rounds []buffer, times []int64) {
	newest := []uint64{1, 1}
	for range count {
		var round buffer
		least, greatest := newest[len(newest)-2], newest[len(newest)-1]
		for range random.IntN(40) {
			time := least + random.Uint64N(1000)
			round.sample(1, time, random.Uint64N(1<<40))
			times, greatest = append(times, int64(time)), max(greatest, time)
		}
		rounds, newest = append(rounds, round), append(newest, greatest)
	}
	slices.Sort(times)
	return rounds, times
}

// compressed writes rounds as perf record -z does, in pieces of a size.
func (b *buffer) compressed(t testing.TB, rounds []buffer, size int) {
	var packed bytes.Buffer
	encoder, err := zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
	example.Must(t, err)
	for _, round := range rounds {
		// The kernel's buffer wraps around, and so is compressed in two parts, within a record.
		for _, part := range [][]byte{round[:len(round)/3], round[len(round)/3:]} {
			_, _ = encoder.Write(part)
			example.Must(t, encoder.Flush())
		}
		for piece := range slices.Chunk(packed.Next(packed.Len()), size) {
			b.record(recordCompressed2, 0, func() {
				b.u64(uint64(len(piece)))
				b.bytes(string(piece))
			})
		}
		b.words(recordRoundEnd, 0)
	}
}

func timesOf(samples []Sample) (times []int64) {
	for _, s := range samples {
		times = append(times, s.Time)
	}
	return times
}

func TestSamplesComeInOrder(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		rounds, want := shuffledRounds(random, 20)
		plain := piped(timed, func(b *buffer) {
			for _, round := range rounds {
				b.bytes(string(round))
				b.words(recordRoundEnd, 0)
			}
		})
		for _, data := range [][]byte{plain, piped(timed, func(b *buffer) { b.compressed(t, rounds, 1+random.IntN(300)) })} {
			if samples, s, err := readAll(data); err != nil || s.Cut || !slices.Equal(timesOf(samples), want) || s.First != want[0] || s.Last != slices.Max(want) {
				t.Fatalf("seed %d: %v\n%v\n%v", seed, err, timesOf(samples), want)
			}
		}
	}
}

func TestACompressedFileReadsUpToWhereverItIsCut(t *testing.T) {
	rounds, want := shuffledRounds(rand.New(rand.NewPCG(3, 0)), 1)
	whole := piped(timed, func(b *buffer) { b.compressed(t, rounds, 40) })
	start := len(piped(timed, func(*buffer) {}))
	for size := start + 1; size < len(whole)-recordHeaderSize; size++ {
		if samples, s, err := readAll(whole[:size]); err != nil || !s.Cut || len(samples) >= len(want) {
			t.Fatalf("%d of %d bytes give %d of %d samples: %v", size, len(whole), len(samples), len(want), err)
		}
	}
}

func TestPartsAreMerged(t *testing.T) {
	const parts, each = 3, 4 * partRound / 24
	section := func(data []byte) *io.SectionReader {
		return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	input := Input{Main: section(piped(timed, func(*buffer) {}))}
	for part := range uint64(parts) {
		var b buffer
		for i := range uint64(each) {
			b.sample(1, 1+(i^1)*(part+1)) // Neighbours are swapped, as by an interrupt.
		}
		input.Parts = append(input.Parts, section(b))
	}
	r, err := Open(input)
	example.Must(t, err)
	example.Must(t, r.Scan(nil))
	var times []int64
	for s, err := r.Next(); err == nil; s, err = r.Next() {
		times = append(times, s.Time)
	}
	if len(times) != parts*each || !slices.IsSorted(times) {
		t.Errorf("%d samples of %d, sorted: %v", len(times), parts*each, slices.IsSorted(times))
	}
}

func deferredRecording() []byte {
	const inKernel = 1<<64 - 1<<30
	return piped(timed, func(b *buffer) {
		b.sample(7, 10, contextKernel, inKernel, contextDeferred, 0x51)
		b.sample(8, 11, contextKernel, inKernel, contextDeferred, 0x52)
		for time := range uint64(3) {
			b.sample(9, 12+time, contextUser, 0x900, contextKernel) // The last word is rubbish.
			b.words(recordRoundEnd, 0)
		}
		b.words(recordDeferred, 0, 0x51, 2, 0x700, 0x701, pair(7, 7), 20)
	})
}

func TestDeferredFramesJoinTheirSample(t *testing.T) {
	samples, _, err := readAll(deferredRecording())
	if err != nil || !slices.Equal(timesOf(samples), []int64{10, 11, 12, 13, 14}) {
		t.Fatal(samples, err)
	}
	kernel := Frame{Address: 1<<64 - 1<<30, Kernel: true}
	for i, want := range [][]Frame{{kernel, {Address: 0x700}, {Address: 0x701}}, {kernel}, {{Address: 0x900}, {Address: contextKernel}}} {
		if s := samples[i]; !slices.Equal(s.Stack, want) || s.LacksUserStack != (i == 1) {
			t.Errorf("sample %d is %+v", i, s)
		}
	}
}

// Debian builds perf without --off-cpu, so this follows off_cpu_write in perf's source.
func TestOffCPUSamples(t *testing.T) {
	offCPU := attr{kind: unix.PERF_TYPE_SOFTWARE, period: 1, sampleType: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW}
	samples, s, err := readAll(piped(offCPU, func(b *buffer) {
		b.record(recordFeature, 0, func() {
			b.u64(featureEvents)
			b.u64(pair(1, 0))
			b.u32(0)
			b.text("offcpu-time")
		})
		for _, time := range []uint64{0xffffffff << 32, 70} {
			b.record(unix.PERF_RECORD_SAMPLE, 0, func() {
				b.u64(0)
				b.u64(time)
				b.u32(7*8 + 4)
				for _, word := range []uint64{pair(5, 6), 900, 3, contextUser, 0xa1, 0xa2, 1} {
					b.u64(word)
				}
			})
		}
	}))
	if err != nil || !slices.Equal(timesOf(samples), []int64{70, 70}) || s.Last != 70 {
		t.Fatal(samples, err)
	}
	if got := samples[1]; got.PID != 5 || got.TID != 6 || got.Period != 900 || got.IP.Address != 0xa1 || len(got.Stack) != 2 || !got.Event.HasStack() {
		t.Errorf("%+v", got)
	}
}

func TestEachLossCountsOnce(t *testing.T) {
	_, s, err := readAll(piped(timed, func(b *buffer) {
		b.words(unix.PERF_RECORD_LOST, 0, 1, 100, 0, 5)
		b.words(unix.PERF_RECORD_LOST_SAMPLES, 0, 3, 0, 6)               // by the hardware
		b.words(unix.PERF_RECORD_LOST_SAMPLES, 0, 120, 0, 0)             // perf's total, with the first 100
		b.words(unix.PERF_RECORD_LOST_SAMPLES, miscFiltered, 5000, 0, 0) // no loss
	}))
	if err != nil || s.Lost != 123 {
		t.Error(s.Lost, err)
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	weighted := timed
	weighted.sampleType |= unix.PERF_SAMPLE_WEIGHT | unix.PERF_SAMPLE_BRANCH_STACK
	samples, s, err := readAll(piped(weighted, func(b *buffer) {
		b.sample(1, 1)
		b.words(unix.PERF_RECORD_SAMPLE, unix.PERF_RECORD_MISC_GUEST_KERNEL, 0, 2, 0)
		b.words(60, 0)
	}))
	want := []string{"samples of virtual machines (1)", "records of the unknown type 60 (1)", "branch records", "weights"}
	if err != nil || len(samples) != 1 || !slices.Equal(s.Omissions(), want) {
		t.Error(samples, s.Omissions(), err)
	}
}

func TestTheLatestMappingWins(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 0))
	var space Space
	var want [64]*Mapping
	for range 500 {
		space.shared = true
		parent, parentWants := space, want
		start := random.Uint64N(63)
		m := &Mapping{Mapping: trace.Mapping{Start: start, Limit: min(start+1+random.Uint64N(12), 64)}}
		space.add(m)
		for address := range uint64(64) {
			if m.Start <= address && address < m.Limit {
				want[address] = m
			}
			if space.Frame(address).Mapping != want[address] || parent.Frame(address).Mapping != parentWants[address] {
				t.Fatalf("address %d after %+v", address, m)
			}
		}
	}
}
