package printformat

import (
	"testing"

	"gtr/compiler/target"
	"gtr/compiler/types"
)

// line has the shapes that the kernel's formats use, for fields of made-up names.
const line = ` "a=%s%s b=%s %d%% c=%s, d=%*s from=%pI4 to=%pISpc mac=%pM at=%pS e=%s %s",
	(REC->a & ((0x20 << 1) - 1)) ? __print_flags(REC->a & ((0x20 << 1) - 1), "|", { 0x01, "S" }, { 0x02, "D" }) : "R", REC->a & (0x20 << 1) ? "+" : "",
	__print_symbolic(REC->b, { 1, "ONE, really" }, { -2, "MINUS_" "TWO" }, { UNKNOWN, "?" }, { -1, ((void *)0) }), REC->bb,
	(REC->c) ? __print_flags((unsigned long)(REC->c), ",", {(unsigned long)((1u << 0) | 2), "BOTH"}, {1, "LOW"}, {2, "HIGH"}) : "none",
	3, REC->d, REC->from, __get_sockaddr(to), &REC->mac, (void *)REC->at,
	__print_symbolic(REC->e & 0xf, {0, "READ"}, {1, "WRITE"}), __print_flags(REC->e & ~0xf, "|", {0x10, "SYNC"})`

func TestDisplays(t *testing.T) {
	displayOf := Displays(line, &target.Kernel{Arch: target.ArchNamed("amd64")})
	for field, want := range map[string]map[int64]string{
		"a": {0: "R", 1: "S", 3: "S|D", 0x40: "R+", 0x22: "D|0x20"},
		"b": {0: "0", 1: "ONE, really", -2: "MINUS_TWO", -1: "-1"},
		"c": {0: "none", 3: "BOTH", 2: "HIGH", 5: "LOW,0x4"},
		"e": {0: "READ", 0x11: "WRITE SYNC"},
	} {
		for value, text := range want {
			if got := displayOf(field).Names.Of(value); got != text {
				t.Errorf("%s = %d is %q, want %q", field, value, got, text)
			}
		}
	}
	for field, want := range map[string]types.Notation{"from": types.AsIP, "to": types.AsSocket, "mac": types.AsMAC, "at": types.AsCode} {
		if got := displayOf(field); got == nil || got.As != want {
			t.Errorf("%s has %v, want %s", field, got, want)
		}
	}
	if displayOf("bb") != nil || displayOf("d") != nil {
		t.Error("a plain field has a display")
	}
}
