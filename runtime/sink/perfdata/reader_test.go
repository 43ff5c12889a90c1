package perfdata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gtr/internal/need"
	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

type summary struct {
	*Reader
	notes []string
}

// maxRead bounds the memory of a test, since a small compressed file can hold any number of samples.
const maxRead = 100_000

func readAll(data []byte) (samples []Sample, s summary, err error) {
	s.Reader, err = Open(Input{Main: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))})
	if err != nil {
		return nil, s, err
	}
	err = s.Scan(func(note []byte) error {
		s.notes = append(s.notes, string(note))
		return nil
	})
	for err == nil && len(samples) <= maxRead {
		var sample *Sample
		if sample, err = s.Next(); err == nil {
			kept := *sample
			kept.Raw, kept.Stack = slices.Clone(kept.Raw), slices.Clone(kept.Stack)
			samples = append(samples, kept)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return samples, s, err
}

func TestOwnRecordingReadsBack(t *testing.T) {
	records, note := example.Records(), strings.Repeat("long", 50000)
	samples, s, err := readAll(recording(t, note, records...))
	if err != nil || !s.Own || s.Cut || s.Lost != 4 || s.Run.WallStart != 1.7e18 || len(samples) != len(records) || !slices.Equal(s.notes, []string{note}) {
		t.Fatalf("%d samples and %d notes, %+v: %v", len(samples), len(s.notes), s.Run, err)
	}
	for i, want := range records {
		got := samples[i]
		if !reflect.DeepEqual(got.Event.Type, want.Type) || got.Time != want.Time || got.CPU != want.CPU || got.PID != want.PID ||
			got.TID != want.TID || !bytes.Equal(got.Raw, want.Private) {
			t.Errorf("wrote %+v, and read %+v", want, got)
		}
	}
}

func TestLossesPast32Bits(t *testing.T) {
	const lost = 1<<32 + 5
	var file memoryFile
	example.Must(t, NewWriter(&file, example.Run()).Close(lost))
	if _, s, err := readAll(file.Bytes()); err != nil || s.Lost != lost {
		t.Errorf("%+v, %v", s.Reader, err)
	}
}

func TestACommandLineMayBeLongerThanARecord(t *testing.T) {
	var file memoryFile
	run := example.Run()
	run.Command = slices.Repeat([]string{"file"}, maxRecordSize/2)
	w := NewWriter(&file, run)
	example.Must(t, errors.Join(w.Write(example.Records()[0]), w.Close(0)))
	samples, s, err := readAll(file.Bytes())
	example.Must(t, err)
	if len(samples) != 1 || !slices.Equal(s.Run.Command, run.Command) {
		t.Errorf("read %d samples, and a command of %d words", len(samples), len(s.Run.Command))
	}
}

func TestARecordingReadsUpToWhereverItIsCut(t *testing.T) {
	whole := recording(t, "note", example.Records()...)
	end := fileHeaderSize + int(binary.LittleEndian.Uint64(whole[48:]))
	unclosed := slices.Concat(fileHeader(section{}, section{offset: fileHeaderSize}, 0), whole[fileHeaderSize:])
	for _, data := range [][]byte{whole, unclosed} {
		most := -1
		for size := 1; size < end; size++ {
			samples, s, err := readAll(data[:size])
			if err != nil && most < 0 && (size < len(fileMagic) || strings.Contains(err.Error(), "was cut")) {
				continue
			} else if err != nil || !s.Cut || len(samples) < most {
				t.Fatalf("%d bytes give %d samples: %v", size, len(samples), err)
			}
			most = len(samples)
		}
		if most != len(example.Records()) {
			t.Errorf("at most %d samples were read", most)
		}
	}
}

// recordWithPerf profiles a shell that starts a busy child.
func recordWithPerf(t *testing.T, flags ...string) []byte {
	need.Root(t)
	name := filepath.Join(t.TempDir(), "perf.data")
	piped, _ := example.Read(t, nil, "perf", slices.Concat([]string{"record", "-N", "--no-bpf-event", "-o", name}, flags,
		[]string{"--", "sh", "-c", `sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done'; true`})...)
	if piped != "" {
		return []byte(piped)
	}
	data, err := os.ReadFile(name)
	example.Must(t, err)
	return data
}

// cmd/gtr compares what is read with perf script, for many more options.
func TestDamagedFilesOfPerfRecord(t *testing.T) {
	for _, flags := range [][]string{
		{"-e", "cpu-clock", "-e", "page-faults", "-g", "-d", "--buildid-mmap"},
		{"-e", "cpu-clock", "--call-graph", "dwarf,64", "-z"},
		{"-e", "{cpu-clock,page-faults}:S", "-g", "-o", "-"},
	} {
		data := recordWithPerf(t, flags...)
		if _, s, err := readAll(data); err != nil || s.Own || s.Cut {
			t.Fatalf("%q: %v", flags, err)
		}
		mutate(t, data)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	own := recording(t, "")
	later := slices.Clone(own)
	later[fileHeaderSize+recordHeaderSize+len(noteMagic)]++
	for cause, data := range map[string][]byte{
		"empty":                         nil,
		"not a perf.data file":          []byte("#!/bin/sh\n"),
		"big-endian":                    slices.Concat([]byte(swappedMagic), own[8:]),
		"version 2 of gtr's":            later,
		"cannot be unpacked":            piped(timed, func(b *buffer) { b.record(recordCompressed, 0, func() { b.bytes("not Zstandard") }) }),
		"only blocks of hardware trace": piped(timed, func(b *buffer) { b.record(recordAuxtrace, 0, func() { b.zeros(40) }) }),
		"only the counts of perf stat":  piped(timed, func(b *buffer) { b.record(recordStat, 0, func() {}) }),
		"only the header":               fileHeader(section{}, section{offset: fileHeaderSize}, 1<<featureFolder),
	} {
		if _, _, err := readAll(data); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, not %q", err, cause)
		}
	}
}

// checkSurvives reads a damaged file. Each error must name its cause.
func checkSurvives(t *testing.T, data []byte) {
	if samples, _, err := readAll(data); err != nil && !strings.HasPrefix(err.Error(), "it ") {
		t.Fatalf("%d samples in %d bytes: %v", len(samples), len(data), err)
	}
}

func mutate(t *testing.T, data []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		changed := slices.Clone(data)
		for range 1 + random.IntN(4) {
			// Everything else is found through the header, so half of the changes go there.
			changed[random.IntN([]int{400, len(data)}[random.IntN(2)])] = []byte{0, 1, 8, 0x80, 0xff}[random.IntN(5)]
		}
		checkSurvives(t, changed[:len(changed)-random.IntN(2)*random.IntN(len(changed))])
	}
}

func TestDamagedRecordings(t *testing.T) { mutate(t, recording(t, "note", example.Records()...)) }

func FuzzReader(f *testing.F) {
	own := recording(f, "note", example.Records()...)
	f.Add(own)
	// Without its notes, the file is read as one of perf's.
	foreign := slices.Clone(own)
	foreign[fileHeaderSize] = recordRoundEnd
	f.Add(foreign)
	f.Add(piped(attrOf(&trace.Type{}, 1), func(b *buffer) { b.bytes(string(own[fileHeaderSize:])) }))
	rounds, _ := shuffledRounds(rand.New(rand.NewPCG(1, 2)), 3)
	f.Add(piped(timed, func(b *buffer) { b.compressed(f, rounds, 100) }))
	f.Add(deferredRecording())
	f.Fuzz(checkSurvives)
}

func BenchmarkWrite(b *testing.B) {
	var file memoryFile
	w, record := NewWriter(&file, trace.Run{}), example.Records()[0]
	for b.Loop() {
		example.Must(b, w.Write(record))
		file.Reset()
	}
}
