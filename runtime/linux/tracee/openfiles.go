package tracee

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/runtime/linux/sysdecode"
)

// openFiles finds in /proc what the descriptors of other processes refer to.
type openFiles struct {
	proc *procfs
	// tables has the two ends of each socket, by network namespace and protocol, and then by inode.
	tables map[[2]string]map[uint64][2]netip.AddrPort
	// A busy machine's tables take long to read. The sockets that are not reached by the deadline get no addresses.
	deadline time.Time
}

func newOpenFiles(proc *procfs, patience time.Duration) *openFiles {
	return &openFiles{proc, map[[2]string]map[uint64][2]netip.AddrPort{}, time.Now().Add(patience)}
}

// describe takes a thread's folder in /proc.
func (o *openFiles) describe(folder string, fd int) (file sysdecode.File) {
	link := fmt.Sprint(folder, "/fd/", fd)
	if fd == unix.AT_FDCWD {
		link = folder + "/cwd"
	}
	path, _ := os.Readlink(link)
	file.Path, file.Deleted = strings.CutSuffix(path, " (deleted)")
	if _, err := fmt.Sscanf(path, "socket:[%d]", &file.Socket); err == nil {
		file.Path = "socket"
		var name [32]byte
		if _, err := unix.Getxattr(link, "system.sockprotoname", name[:]); err == nil {
			file.Path = unix.ByteSliceToString(name[:])
		}
		ends := o.table(folder, file.Path)[file.Socket]
		file.Local, file.Remote = ends[0], ends[1]
	} else if path == "anon_inode:"+target.PidfdName {
		info, _ := os.ReadFile(fmt.Sprint(folder, "/fdinfo/", fd))
		_, rest, _ := strings.Cut(string(info), "\nPid:")
		var listed int
		if _, err := fmt.Sscan(rest, &listed); err == nil && listed > 0 {
			file.Path, file.PID = target.PidfdName, o.proc.own(listed)
		}
	}
	return file
}

func (o *openFiles) table(folder, protocol string) map[uint64][2]netip.AddrPort {
	name := map[string]string{"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6"}[protocol]
	namespace, _ := os.Readlink(folder + "/ns/net")
	key := [2]string{namespace, name}
	if name == "" || o.tables[key] != nil {
		return o.tables[key]
	}
	file, err := os.Open(folder + "/net/" + name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	table := map[uint64][2]netip.AddrPort{}
	for lines := bufio.NewScanner(file); time.Now().Before(o.deadline) && lines.Scan(); {
		const local, remote, inode = 1, 2, 9
		if words := strings.Fields(lines.Text()); len(words) > inode {
			if number, _ := strconv.ParseUint(words[inode], 10, 64); number != 0 {
				table[number] = [2]netip.AddrPort{socketEnd(words[local]), socketEnd(words[remote])}
			}
		}
	}
	o.tables[key] = table
	return table
}

// socketEnd parses ADDRESS:PORT in hexadecimal. The kernel prints each four bytes of the address as one integer.
func socketEnd(text string) netip.AddrPort {
	digits, portDigits, _ := strings.Cut(text, ":")
	bytes, _ := hex.DecodeString(digits)
	for word := range slices.Chunk(bytes, 4) {
		slices.Reverse(word)
	}
	address, _ := netip.AddrFromSlice(bytes)
	port, _ := strconv.ParseUint(portDigits, 16, 16)
	return netip.AddrPortFrom(address, uint16(port))
}
