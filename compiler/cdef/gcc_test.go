package cdef

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/internal/need"
)

var seed = flag.Uint64("seed", 1, "the seed of the generated declarations")

// A generator writes random declarations, each of which may use the earlier ones.
type generator struct {
	*rand.Rand
	texts     map[string]string // each declaration, by the name of what it declares
	order     []string
	constants []string
	// small has the types that others may contain, and integers those that a bitfield may have.
	small    []string
	integers []integerType
	names    int
}

type integerType struct {
	name string
	bits int
}

func pick[T any](g *generator, among ...T) T { return among[g.IntN(len(among))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) expression(depth int) string {
	if depth == 0 {
		if len(g.constants) > 0 && g.oneIn(3) {
			return pick(g, g.constants...)
		}
		return pick(g, "0", "1", "7", "017", "0x7f", "255u", "1000L", "0xffffffff", "2147483648", "0x100000000", "3ULL", "'a'", `'\377'`, `'\n'`, `'\0'`, "sizeof(long)")
	}
	x, y := g.expression(depth-1), g.expression(g.IntN(depth))
	switch g.IntN(8) {
	case 0:
		return pick(g, "- ", "~", "!") + x
	case 1:
		return fmt.Sprintf("(%s)(%s)", pick(g, g.integers...).name, x)
	case 2:
		return fmt.Sprintf("((%s) %s %d)", x, pick(g, "<<", ">>"), g.IntN(31))
	case 3:
		return fmt.Sprintf("((%s) %s (((%s) & 15) + 1))", x, pick(g, "/", "%"), y)
	case 4:
		return fmt.Sprintf("(%s ? %s : %s)", g.expression(0), x, y)
	}
	return x + " " + pick(g, "+", "-", "*", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", "&&", "||") + " " + y
}

func (g *generator) attributes() (text string) {
	if g.oneIn(6) {
		text += " __attribute__((packed))"
	}
	if g.oneIn(10) {
		text += fmt.Sprintf(" __attribute__((aligned(%d)))", 1<<g.IntN(6))
	}
	return text
}

func (g *generator) member(depth int) string {
	name := g.name("m")
	switch integer := pick(g, g.integers...); g.IntN(12) {
	case 0, 1, 2, 3:
		return fmt.Sprintf("%s %s : %d%s;", integer.name, name, 1+g.IntN(integer.bits), g.attributes())
	case 4:
		return fmt.Sprintf("%s : %d;", integer.name, pick(g, 0, 1+g.IntN(integer.bits)))
	case 5:
		if depth < 2 {
			return fmt.Sprintf("%s %s %s;", pick(g, "struct", "union"), g.body(depth+1), pick(g, "", name))
		}
	case 6:
		return fmt.Sprintf("%s %s[sizeof(%s) %% 3 + 1]%s%s;", integer.name, name, pick(g, g.small...), pick(g, "", "[2]"), g.attributes())
	case 7:
		return fmt.Sprintf(pick(g, "struct later *%s;", "int (*%s)(void *, ...);", "char *const %s[2];", "short (*%s)[3];", "_Alignas(16) char %s;", "char %s[0];", "long %[1]s_, %[1]s[2];"), name)
	case 8, 9:
		return fmt.Sprintf("%s %s%s;", pick(g, g.small...), name, g.attributes())
	}
	return fmt.Sprintf("%s %s%s;", pick(g, "char", "short", "int", "long", "float", "double", "long double", "__int128", "void *"), name, g.attributes())
}

func (g *generator) body(depth int) string {
	text := "{"
	for range 1 + g.IntN(6) {
		text += " " + g.member(depth)
	}
	return text + " }" + g.attributes()
}

func (g *generator) enum() (name, text string) {
	name = "enum " + g.name("e")
	var constants, parts []string
	for range 1 + g.IntN(4) {
		constant := g.name("E")
		// A constant that followed the greatest value of a type would overflow.
		value := pick(g, fmt.Sprint(g.IntN(300)), fmt.Sprint(-g.IntN(200)), "70000", "0x80000000", "0x100000000", "(short)("+g.expression(2)+")")
		constants, parts = append(constants, constant, constant+"_next"), append(parts, constant+" = "+value, constant+"_next")
	}
	g.constants, g.integers = append(g.constants, constants...), append(g.integers, integerType{name, 8})
	return name, fmt.Sprintf("%s { %s }%s;", name, strings.Join(parts, ", "), pick(g, "", " __attribute__((packed))"))
}

func (g *generator) declare() {
	var name, text string
	switch kind := g.IntN(12); kind {
	case 0:
		name, text = g.enum()
	case 1:
		name = g.name("t")
		text = fmt.Sprintf("typedef %s %s%s;", pick(g, g.small...), name, pick(g, "", " __attribute__((aligned(2)))", " __attribute__((aligned(32)))"))
	case 2:
		name = g.name("t")
		text = fmt.Sprintf("typedef struct %s %s;", g.body(0), name)
	default:
		name = pick(g, "struct", "struct", "struct", "union") + " " + g.name("s")
		if text = name + " " + g.body(0) + ";"; kind == 3 {
			text = fmt.Sprintf("#pragma pack(push, %d)\n%s\n#pragma pack(pop)", 1<<g.IntN(5), text)
		}
	}
	if len(g.order) < 200 { // With no end to the nesting, sizes would grow exponentially.
		g.small = append(g.small, name)
	}
	g.texts[name], g.order = text, append(g.order, name)
	if g.oneIn(3) {
		macro := g.name("M")
		g.texts[macro], g.order = "#define "+macro+" ("+g.expression(3)+")", append(g.order, macro)
		g.constants = append(g.constants, macro)
	}
}

func generate(count int) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, 0)), texts: map[string]string{}, small: []string{"int", "char", "long"}}
	// The basic types are listed many times, so that the enums do not crowd them out.
	for range 20 {
		g.integers = append(g.integers, []integerType{
			{"char", 8}, {"signed char", 8}, {"unsigned char", 8}, {"short", 16}, {"unsigned short int", 16}, {"int", 32},
			{"unsigned", 32}, {"long", 64}, {"long long unsigned", 64}, {"_Bool", 1},
		}...)
	}
	for range count {
		g.declare()
	}
	return g
}

// A question is a C variable whose initial value shows one fact, and what cdef says of that fact.
type question struct {
	subject, definition string
	want                []byte
}

func numberQuestion(subject, expression string, want int64) question {
	return question{subject, "long %s = " + expression + ";", binary.LittleEndian.AppendUint64(nil, uint64(want))}
}

func questionsOn(t *testing.T, s *Scope, name string) (questions []question) {
	typ, err := target.ParseType(s.Over(nil), name)
	if err != nil {
		t.Fatal(err)
	}
	size, _ := btf.Sizeof(typ)
	alignment, _ := s.Evaluate("_Alignof(" + name + ")")
	questions = append(questions, numberQuestion(name, "sizeof("+name+")", int64(size)), numberQuestion(name, "_Alignof("+name+")", alignment))
	if scalar, isScalar := types.ScalarOf(typ); isScalar {
		questions = append(questions, numberQuestion(name, "("+name+")-1 < 0", truth(scalar.Signed).value))
	}
	for _, m := range types.Members(typ) {
		if m.BitfieldSize == 0 {
			memberSize, _ := btf.Sizeof(m.Type)
			questions = append(questions,
				numberQuestion(name, fmt.Sprintf("__builtin_offsetof(%s, %s)", name, m.Name), int64(m.Offset.Bytes())),
				numberQuestion(name, fmt.Sprintf("sizeof(((%s *)0)->%s)", name, m.Name), int64(memberSize)))
			continue
		}
		image := make([]byte, size)
		for bit := m.Offset; bit < m.Offset+m.BitfieldSize; bit++ {
			image[bit/8] |= bits.RotateLeft8(1, int(bit%8))
		}
		questions = append(questions, question{name, fmt.Sprintf("%s %%s = {.%s = -1};", name, m.Name), image})
	}
	return questions
}

// compile returns the initial bytes of each variable in a C program.
func compile(t *testing.T, compiler, source string) map[string][]byte {
	object := filepath.Join(t.TempDir(), "answers.o")
	cmd := exec.Command(compiler, "-c", "-w", "-fno-zero-initialized-in-bss", "-Wno-packed-bitfield-compat", "-o", object, "-xc", "-")
	cmd.Stdin = strings.NewReader(source)
	if text, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%.2000s", compiler, err, text)
	}
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	data, _ := file.Section(".data").Data()
	symbols, _ := file.Symbols()
	variables := map[string][]byte{}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_OBJECT {
			variables[s.Name] = data[s.Value:][:s.Size]
		}
	}
	return variables
}

func TestAgreesWithGCC(t *testing.T) {
	g := generate(1000)
	var declarations strings.Builder
	for _, name := range g.order {
		declarations.WriteString(g.texts[name] + "\n")
	}
	for arch, compiler := range map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"} {
		t.Run(arch, func(t *testing.T) {
			need.Tool(t, compiler)
			s, constants, err := NewScope(target.ArchNamed(arch), nil).Declare(whole("generated", declarations.String()))
			if err != nil {
				t.Fatal(err)
			}
			if len(constants) != len(g.constants) {
				t.Errorf("got %d constants, want %d", len(constants), len(g.constants))
			}
			var questions []question
			for _, c := range constants {
				questions = append(questions, numberQuestion(c.Name, c.Name, c.Value))
			}
			for _, name := range g.order {
				if name[0] != 'M' {
					questions = append(questions, questionsOn(t, s, name)...)
				}
			}
			source := bytes.NewBufferString(declarations.String())
			for i, q := range questions {
				fmt.Fprintf(source, q.definition+"\n", fmt.Sprint("q", i))
			}
			answers, wrong := compile(t, compiler, source.String()), map[string]bool{}
			for i, q := range questions {
				if got := answers[fmt.Sprint("q", i)]; !bytes.Equal(got, q.want) && !wrong[q.subject] && len(wrong) < 3 {
					wrong[q.subject] = true
					t.Errorf("%s\n%s\ngcc:  %x\ncdef: %x", g.texts[q.subject], q.definition, got, q.want)
				}
			}
			t.Logf("%d declarations, %d facts", len(g.order), len(questions))
		})
	}
}
