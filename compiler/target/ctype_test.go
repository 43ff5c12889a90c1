package target_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

type typeList []btf.Type

func (l typeList) Named(name string) (found []btf.Type, err error) {
	for _, typ := range l {
		if typ.TypeName() == name {
			found = append(found, typ)
		}
	}
	return found, nil
}

func (l typeList) Names() (names []string) {
	for _, typ := range l {
		names = append(names, typ.TypeName())
	}
	return names
}

func (typeList) Enumerator(string) (int64, bool, error) { return 0, false, nil }

func someTypes() typeList {
	return typeList{
		&btf.Func{Name: "sock"},
		&btf.Fwd{Name: "sock"},
		&btf.Struct{Name: "sock", Size: 760},
		&btf.Fwd{Name: "opaque", Kind: btf.FwdUnion},
		&btf.Enum{Name: "state", Size: 4},
		&btf.Typedef{Name: "umode_t", Type: target.Integer(2, false)},
	}
}

func TestParseType(t *testing.T) {
	for _, c := range []struct {
		text, want string
		size       int
	}{
		{"struct sock", "struct sock", 760},
		{"const struct sock*", "struct sock *", 8},
		{"const char __user *const __user *", "char **", 8},
		{"union opaque *", "union opaque *", 8},
		{"enum state", "enum state", 4},
		{"umode_t", "umode_t", 2},
		{"void *", "void *", 8},
		{"char[16]", "char [16]", 16},
		{"u16 *[2][0x3]", "u16 *[2][3]", 48},
	} {
		typ, err := target.ParseType(someTypes(), c.text)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
			continue
		}
		size, _ := btf.Sizeof(typ)
		if got := types.Declare(typ, ""); got != c.want || size != c.size {
			t.Errorf("%s is %s of %d bytes, want %s of %d", c.text, got, size, c.want, c.size)
		}
	}
}

func TestIntegersNeedNoBTF(t *testing.T) {
	for text, want := range map[string]btf.Int{
		"char":              {Name: "char", Size: 1, Encoding: btf.Char},
		"signed char":       {Name: "signed char", Size: 1, Encoding: btf.Signed},
		"unsigned char":     {Name: "unsigned char", Size: 1},
		"bool":              {Name: "bool", Size: 1, Encoding: btf.Bool},
		"short int":         {Name: "short", Size: 2, Encoding: btf.Signed},
		"unsigned":          {Name: "unsigned int", Size: 4},
		"long unsigned int": {Name: "unsigned long", Size: 8},
		"long long":         {Name: "long long", Size: 8, Encoding: btf.Signed},
		"__u8":              {Name: "__u8", Size: 1},
		"s32":               {Name: "s32", Size: 4, Encoding: btf.Signed},
		"__be16":            {Name: "__be16", Size: 2},
		"uint16_t":          {Name: "uint16_t", Size: 2},
		"int64_t":           {Name: "int64_t", Size: 8, Encoding: btf.Signed},
		"pid_t":             {Name: "pid_t", Size: 4, Encoding: btf.Signed},
	} {
		typ, err := target.ParseType(nil, text)
		if got, ok := typ.(*btf.Int); !ok || *got != want {
			t.Errorf("%s is %v, %v; want %v", text, typ, err, &want)
		}
	}
}

func TestWrongTypeNames(t *testing.T) {
	for text, want := range map[string]string{
		"struct sokc *":    "did you mean struct sock?",
		"sock *":           "did you mean struct sock?",
		"union state":      "did you mean enum state?",
		"umode":            "did you mean umode_t?",
		"":                 "not a C type name",
		"const":            "not a C type name",
		"struct":           "not a C type name",
		"int * x":          "not a C type name",
		"unsigned void":    "not a C type name",
		"signed unsigned":  "not a C type name",
		"char[-1]":         "not a C type name",
		"char[":            "not a C type name",
		"é":                "not a C type name",
		"void[2]":          "no usable size",
		"u64[4000000000]":  "no usable size",
		"union opaque [2]": "no usable size",
	} {
		_, err := target.ParseType(someTypes(), text)
		if _, ok := errors.AsType[*diag.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestDeclare(t *testing.T) {
	integer := target.Integer(4, true)
	text := &btf.Pointer{Target: &btf.Const{Type: &btf.Int{Name: "char", Size: 1}}}
	for want, typ := range map[string]btf.Type{
		"const char *x":        text,
		"const char *const *x": &btf.Pointer{Target: &btf.Const{Type: text}},
		"s32 (*x)[4]":          &btf.Pointer{Target: target.ArrayOf(integer, 4)},
		"union {...} x":        &btf.Union{},
		"s32 (*x)(const char *, ...)": &btf.Pointer{Target: &btf.FuncProto{
			Return: integer, Params: []btf.FuncParam{{Type: text}, {Type: &btf.Void{}}},
		}},
	} {
		if got := types.Declare(typ, "x"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
