package unwind

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"strings"
	"testing"

	"gtr/compiler/object"
	"gtr/internal/need"
	"gtr/runtime/binary/symbol"
)

func open(t testing.TB, path string) *symbol.Binary {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	b, err := symbol.OpenBinary(file, path, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// library returns the path of a library that gcc links with.
func library(t testing.TB, name string) string {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("is for x86-64")
	}
	path, err := exec.Command(need.Tool(t, "gcc"), "-print-file-name="+name).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(path))
}

func ruleAt(table []Row, offset uint64) object.Rule {
	return table[sort.Search(len(table), func(i int) bool { return uint64(table[i].Offset) > offset })-1].Rule
}

func field(rule object.Rule, shift, bits int) int { return int(rule >> shift & (1<<bits - 1)) }

func kindOf(rule object.Rule) object.Rule { return object.Rule(field(rule, 0, object.RuleKindBits)) }

// asReadelf writes a plain rule's base and the place of rbp as readelf does.
func asReadelf(rule object.Rule) string {
	register := map[object.Rule]string{object.RuleFromSP: "rsp", object.RuleFromFP: "rbp", object.RuleFromBX: "rbx"}[kindOf(rule)]
	fp := "u"
	if slot := field(rule, object.RuleFPSlotShift, object.RuleFPSlotBits); slot != 0 {
		fp = fmt.Sprint("c-", wordSize*slot)
	}
	return fmt.Sprintf("%s+%d %s", register, wordSize*(rule>>object.RuleWordsShift), fp)
}

func TestAgreesWithReadelf(t *testing.T) {
	for _, name := range []string{"libc.so.6", "libstdc++.so.6", "ld-linux-x86-64.so.2"} {
		path := library(t, name)
		listing, err := exec.Command(need.Tool(t, "readelf"), "--debug-dump=frames-interp", "--debug-dump=no-follow-links", path).Output()
		if err != nil {
			t.Fatal(err)
		}
		b := open(t, path)
		table, compared := Table(t.Context(), b), 0
		var columns []string
		var end uint64
		for line := range strings.Lines(string(listing)) {
			words := strings.Fields(strings.ReplaceAll(line, " (", "("))
			switch {
			case len(words) > 3 && (words[3] == "FDE" || words[3] == "CIE"):
				_, last, _ := strings.Cut(words[len(words)-1], "..")
				end, _ = strconv.ParseUint(last, 16, 64)
			case len(words) > 0 && words[0] == "LOC":
				columns = words
			case len(words) > 2 && len(words) == len(columns) && words[len(words)-1] == "c-8":
				address, _ := strconv.ParseUint(words[0], 16, 64)
				base, fp := words[1], "u"
				if i := slices.Index(columns, "rbp"); i >= 0 {
					fp = words[i]
				}
				if address >= end || !slices.Contains([]string{"rsp", "rbp", "rbx"}, base[:3]) || fp != "u" && !strings.HasPrefix(fp, "c-") {
					continue
				}
				offset, _ := b.Offset(address)
				if got := asReadelf(ruleAt(table, offset)); got != base+" "+fp {
					t.Errorf("%s at %#x: got %s, and readelf has %s", name, address, got, line)
				}
				compared++
			}
		}
		if compared < 1000 {
			t.Errorf("only %d rows of %s were compared", compared, name)
		}
	}
}

func TestPLT(t *testing.T) {
	b := open(t, library(t, "libstdc++.so.6"))
	table := Table(t.Context(), b)
	_, address := b.Section(".plt")
	entry, _ := b.Offset(address + 3*16)
	// An entry is a jump of 6 bytes, a push of 5, and another jump.
	for into, want := range map[uint64]string{0: "rsp+8 u", 6: "rsp+8 u", 11: "rsp+16 u", 16: "rsp+8 u"} {
		if got := asReadelf(ruleAt(table, entry+into)); got != want {
			t.Errorf("%d bytes into an entry: got %s, want %s", into, got, want)
		}
	}
}

func TestNoSectionHeaders(t *testing.T) {
	path := library(t, "libc.so.6")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	clear(data[0x28:0x30]) // e_shoff
	clear(data[0x3c:0x40]) // e_shnum and e_shstrndx
	bare, err := symbol.ParseBinary(data, "bare")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := Table(t.Context(), bare), Table(t.Context(), open(t, path)); !slices.Equal(got, want) {
		t.Errorf("%d rows without section headers, and %d with them", len(got), len(want))
	}
}

func TestGo(t *testing.T) {
	b := open(t, "/proc/self/exe")
	table := Table(t.Context(), b)
	function := b.Matching("gtr/runtime/stack/unwind.Table")[0]
	start, _ := b.Offset(function.Address)
	if got := ruleAt(table, start); got != object.RuleAtEntry(b.Arch.ReturnAddressSize) {
		t.Errorf("at a function's entry the rule is %#x", got)
	}
	runs := b.GoStack(function.Address)
	deepest := slices.MaxFunc(runs, func(a, b symbol.Run) int { return int(a.Value - b.Value) })
	if got := ruleAt(table, start+deepest.Start-function.Address); got != object.RuleFramePointer {
		t.Errorf("in a function's body the rule is %#x", got)
	}
}

func TestNodesHoldTheTable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, object.NodeRows, object.NodeRows + 1, object.NodeRows*object.NodeRows + 1} {
		table := []Row{{0, object.RuleOutermost}}
		for i := 1; i < size; i++ {
			table = append(table, Row{table[i-1].Offset + 1 + random.Uint32N(5), object.RuleFromSP | object.Rule(i)<<object.RuleWordsShift})
		}
		nodes := Nodes(table)
		for offset := range table[size-1].Offset + 2 {
			rule := object.RuleNode
			for level := 0; kindOf(rule) == object.RuleNode && level < object.TableLevels; level++ {
				word := func(i int) uint32 { return binary.LittleEndian.Uint32(nodes[rule>>object.RuleKindBits][4*i:]) }
				rule = object.Rule(word(object.NodeRows + sort.Search(object.NodeRows, func(i int) bool { return word(i) > offset }) - 1))
			}
			if want := ruleAt(table, uint64(offset)); rule != want {
				t.Fatalf("%d rows, offset %d: got %#x, want %#x", size, offset, rule, want)
			}
		}
	}
}

func BenchmarkLibc(b *testing.B) {
	libc := open(b, library(b, "libc.so.6"))
	for b.Loop() {
		b.ReportMetric(float64(len(Nodes(Table(b.Context(), libc)))), "nodes")
	}
}
