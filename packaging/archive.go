package main

// The archives are built in memory, so the errors of their writers can be ignored.

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

func compressed(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func tarball(prefix string, files []file, built time.Time) []byte {
	return compressed(plainTar(prefix, files, built))
}

func plainTar(prefix string, files []file, built time.Time) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		header := tar.Header{
			Name: prefix + f.name, Mode: int64(f.mode.Perm()), Size: int64(len(f.data)),
			ModTime: built, Uname: "root", Gname: "root", Format: tar.FormatGNU, // dpkg reads no PAX headers
		}
		if f.mode.IsDir() {
			header.Name, header.Typeflag = header.Name+"/", tar.TypeDir
		}
		_ = w.WriteHeader(&header)
		_, _ = w.Write(f.data)
	}
	_ = w.Close()
	return out.Bytes()
}

// withFolders adds an entry for each folder, before the first file in it, as dpkg requires.
func withFolders(files []file) []file {
	all, seen := slices.Clone(files), map[string]bool{".": true}
	for _, f := range files {
		for folder := path.Dir(f.name); !seen[folder]; folder = path.Dir(folder) {
			all, seen[folder] = append(all, file{name: folder, mode: fs.ModeDir | 0o755}), true
		}
	}
	slices.SortFunc(all, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return all
}

const control = `Package: gtr
Version: %s
Architecture: %s
Maintainer: The gtr project
Installed-Size: %d
Section: devel
Priority: optional
Description: Linux tracer that is scripted in Lua
 gtr compiles the probe functions of a Lua script to BPF, and attaches them to
 system calls, tracepoints, kernel and user functions, and perf events.
 It needs Linux 6.1 or later.
`

// deb makes the ar archive that deb(5) describes.
func deb(version, arch string, files []file, built time.Time) []byte {
	var sums []byte
	size := 0
	for _, f := range files {
		sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), f.name)
		size += len(f.data)
	}
	description := []file{{"control", 0o644, fmt.Appendf(nil, control, version, arch, size/1024)}, {"md5sums", 0o644, sums}}
	archive := []byte("!<arch>\n")
	for _, member := range []file{
		{"debian-binary", 0o644, []byte("2.0\n")},
		{"control.tar.gz", 0o644, tarball("./", description, built)},
		{"data.tar.gz", 0o644, tarball("./", withFolders(files), built)},
	} {
		archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", member.name, built.Unix(), 0, 0, uint32(member.mode), len(member.data), member.data)
		if len(member.data)%2 == 1 {
			archive = append(archive, '\n')
		}
	}
	return archive
}
