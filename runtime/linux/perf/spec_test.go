package perf

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"gtr/internal/need"
)

// essentials returns the fields that identify the event and its sampling, for each attribute
// that is printed in text. The perf tool prints one again each time that it retries with fewer
// features.
func essentials(text string) (attrs []string) {
	field := regexp.MustCompile(`(?m)^ +(?:\{ (?:\w+, )?)?(type|config[12]?|exclude_(?:user|kernel|hv|idle|host)|precise_ip|freq|sample_\w*(?:period|freq))(?: \})? +(\w+)`)
	for _, printed := range strings.Split(text, "perf_event_attr:")[1:] {
		var fields []string
		for _, match := range field.FindAllStringSubmatch(printed, -1) {
			if match[2] != "0" {
				fields = append(fields, strings.Replace(match[1], "sample_period", "sample_freq", 1)+"="+match[2])
			}
		}
		slices.Sort(fields)
		attrs = append(attrs, strings.Join(fields, " "))
	}
	return slices.Compact(attrs)
}

func agreesWithPerf(t *testing.T, sysfs string, spec Spec, args ...string) {
	t.Helper()
	command := exec.Command("perf", append(args, "-vv", "true")...)
	if command.Dir = t.TempDir(); sysfs != "" {
		command.Env = append(os.Environ(), "SYSFS_PATH="+sysfs)
	}
	printed, _ := command.CombinedOutput() // it fails where there is no PMU, after it has printed
	if ours := essentials(Describe(spec.Attr(spec.Units[0])))[0]; !slices.Contains(essentials(string(printed)), ours) {
		t.Errorf("perf %v has %q, and gtr %q", args, essentials(string(printed)), ours)
	}
}

func TestEventsAreNumberedAsPerfDoes(t *testing.T) {
	need.Root(t)
	need.Tool(t, "perf")
	var names, ours []string
	for _, name := range slices.Concat(SoftwareEvents(), HardwareEvents(), []string{"cs", "cpu-cycles", "r1a8"}) {
		spec, found := Software(name)
		if !found {
			spec, _ = Devices{fstest.MapFS{}}.Hardware(name)
		}
		names, ours = append(names, name), append(ours, essentials(Describe(spec.Attr(spec.Units[0])))...)
	}
	printed, err := exec.Command("perf", "stat", "-vv", "-e", strings.Join(names, ","), "true").CombinedOutput()
	if theirs := essentials(string(printed)); !slices.Equal(theirs, ours) {
		t.Errorf("perf (%v) has\n%q\nand gtr\n%q", err, theirs, ours)
	}
}

func TestSamplingIsAskedForAsPerfDoes(t *testing.T) {
	need.Root(t)
	need.Tool(t, "perf")
	for _, event := range []string{"cycles:u", "instructions:ppk", "LLC-load-misses:IH"} {
		name, letters, _ := strings.Cut(event, ":")
		spec, _ := Devices{fstest.MapFS{}}.Hardware(name)
		spec.Frequency = 99
		if !spec.Modify(letters) {
			t.Fatalf("%s was refused", event)
		}
		agreesWithPerf(t, "", spec, "record", "--no-bpf-event", "-B", "-N", "-F", "99", "-e", event)
	}
}

func testDevices() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"unit/type": "4000", "unit/format/event": "config:0-7,32-35", "unit/format/umask": "config:8-15", "unit/format/edge": "config:18",
		"unit/format/ldlat": "config1:0-15", "unit/events/loads": "event=0xcd,umask=0x1,ldlat=3", "unit/events/loads.scale": "2",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return files
}

func TestTermsAreEncodedAsPerfDoes(t *testing.T) {
	need.Root(t)
	need.Tool(t, "perf")
	sysfs := t.TempDir()
	if err := os.CopyFS(filepath.Join(sysfs, "bus/event_source/devices"), testDevices()); err != nil {
		t.Fatal(err)
	}
	for _, terms := range []string{"event=0x3c5,umask=2,edge", "loads", "config=5,config2=7"} {
		spec, err := Devices{testDevices()}.Event("unit", terms)
		if err != nil {
			t.Fatal(err)
		}
		agreesWithPerf(t, sysfs, spec, "stat", "-e", "unit/"+terms+"/")
	}
}

func TestAGivenTermOverridesAnEventsOwn(t *testing.T) {
	spec, err := Devices{testDevices()}.Event("unit", "ldlat=4,loads,period=9")
	if err != nil || spec.Units[0].Config != 0x1cd || spec.Config1 != 4 || spec.Period != 9 {
		t.Errorf("got %+v, %v", spec, err)
	}
}

func TestWrongTermsAreNamed(t *testing.T) {
	for terms, want := range map[string]string{
		"umask=0x100": "whose most is 0xff", "umask=?": "needs a number", "lods": "did you mean loads", "loads.scale": "no event or term",
	} {
		if _, err := (Devices{testDevices()}).Event("unit", terms); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", terms, err, want)
		}
	}
}

func hybridDevices() Devices {
	return Devices{fstest.MapFS{
		"cpu_atom/type": {Data: []byte("8")}, "cpu_atom/cpus": {Data: []byte("2-3,5")},
		"cpu_core/type": {Data: []byte("4")}, "cpu_core/cpus": {Data: []byte("0-1")},
	}}
}

func TestEachKindOfCoreGetsItsOwnEvent(t *testing.T) {
	atoms, cores := []int{2, 3, 5}, []int{0, 1}
	for name, want := range map[string][]Unit{
		"instructions": {{unix.PERF_TYPE_HARDWARE, 8<<32 | 1, atoms}, {unix.PERF_TYPE_HARDWARE, 4<<32 | 1, cores}},
		"LLC-loads":    {{unix.PERF_TYPE_HW_CACHE, 8<<32 | 2, atoms}, {unix.PERF_TYPE_HW_CACHE, 4<<32 | 2, cores}},
		"r1000001a8":   {{8, 0x1000001a8, atoms}, {4, 0x1000001a8, cores}},
	} {
		if spec, _ := hybridDevices().Hardware(name); !reflect.DeepEqual(spec.Units, want) {
			t.Errorf("%s: got %+v", name, spec.Units)
		}
	}
}

func TestACoreThatWasOfflineMayBeOfAnyKind(t *testing.T) {
	spec, _ := hybridDevices().Hardware("r1a8")
	if units, guessed := spec.unitsOn(5); len(units) != 1 || units[0].Type != 8 || guessed {
		t.Errorf("on a listed CPU: %+v, %v", units, guessed)
	}
	if units, guessed := spec.unitsOn(4); len(units) != 2 || !guessed {
		t.Errorf("on one that is not listed: %+v, %v", units, guessed)
	}
}

func TestMultiplexedCountsAreScaledAndFlagged(t *testing.T) {
	for name, c := range map[string]struct {
		places [][]reading
		want   Count
	}{
		"never enabled":        {[][]reading{{{}}}, Count{0, 1}},
		"counted throughout":   {[][]reading{{{1<<60 + 1, 10, 10}}, {{2, 5, 5}}}, Count{1<<60 + 3, 1}},
		"one CPU multiplexed":  {[][]reading{{{100, 10, 10}}, {{100, 10, 5}}}, Count{300, 0.75}},
		"never counted":        {[][]reading{{{0, 10, 0}}}, Count{0, 0}},
		"on two kinds of core": {[][]reading{{{30, 10, 3}, {70, 10, 7}}}, Count{100, 1}},
	} {
		if got := total(c.places); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
