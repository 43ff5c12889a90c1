package locate

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"gtr/internal/need"
)

func TestNeededAgreesWithLdd(t *testing.T) {
	for _, name := range []string{"ls", "objdump"} {
		program := need.Tool(t, name)
		text, err := exec.Command(need.Tool(t, "ldd"), program).Output()
		if err != nil {
			t.Fatal(err)
		}
		want := regexp.MustCompile(`/\S+`).FindAllString(string(text), -1)
		got := Own().Needed(program)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) || len(got) < 2 {
			t.Errorf("%s needs %v, not %v", name, want, got)
		}
	}
}

func TestLibraryNames(t *testing.T) {
	for base, want := range map[string]bool{
		"libc.so.6": true, "libc-2.31.so": true, "ld-musl-x86_64.so.1": true,
		"libcrypto.so.3": false, "libc-client.so.2007e": false, "libc++.so.1": false, "libc.a": false,
	} {
		if hasName(base, "libc") != want {
			t.Errorf("%s is libc: %v", base, !want)
		}
	}
}

func TestLinksStayInsideTheRoot(t *testing.T) {
	outside := t.TempDir()
	inside := filepath.Join(outside, "root")
	for _, err := range []error{
		os.Mkdir(inside, 0o755),
		os.WriteFile(filepath.Join(outside, "file"), []byte("outside"), 0o644),
		os.WriteFile(filepath.Join(inside, "file"), []byte("in"), 0o644),
		os.Symlink("../file", filepath.Join(inside, "up")),
		os.Symlink("/file", filepath.Join(inside, "absolute")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.Open(inside)
	if err != nil {
		t.Fatal(err)
	}
	view := &View{root: root}
	defer func() { _ = view.Close() }()
	for _, path := range []string{"/up", "/absolute", "/../file"} {
		file, err := view.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if info, _ := file.Stat(); info.Size() != int64(len("in")) {
			t.Errorf("%s leads outside", path)
		}
		_ = file.Close()
	}
}

func TestMappings(t *testing.T) {
	got := parseMappings("10-20 r-xp 00001000 fe:00 7    /a b (deleted)\n20-30 rw-p 0 fe:00 7 /a\n30-40 r-xp 0 00:00 0   [vdso]\n40-50 rwxp 0 00:00 0 \n")
	if want := []Mapping{{0x10, 0x20, 0x1000, ID{0xfe00, 7}, "/a b", true}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzCacheAndMappings(f *testing.F) {
	f.Add("glibc-ld.so.cache1.1\x01\x00\x00\x00" + string(make([]byte, 32)) + "\x48" + string(make([]byte, 15)) + "/lib/libc.so.6\x00")
	f.Add("10-20 r-xp 00001000 fe:00 7    /a b (deleted)\n")
	f.Fuzz(func(t *testing.T, data string) {
		if found := len(parseCache([]byte(data))) + len(parseMappings(data)); found > len(data) {
			t.Errorf("%d entries in %d bytes", found, len(data))
		}
	})
}
