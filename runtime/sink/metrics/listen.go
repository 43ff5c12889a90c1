package metrics

import (
	"errors"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Package net would tie gtr to the C library, and net/http would slow every
// start, so the little that a scrape needs is done here.

// ParseAddress reads PORT, :PORT or IP:PORT. With no IP it is the loopback's.
func ParseAddress(text string) (netip.AddrPort, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	if port, local := strings.CutPrefix(strings.TrimPrefix(text, "localhost"), ":"); local {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	if err == nil && address.Addr().Zone() != "" {
		err = errors.New("an address with a zone")
	}
	return address, err
}

// listen returns a listening socket and its address, which has a port even if the given one had none.
func listen(address netip.AddrPort) (*os.File, netip.AddrPort, error) {
	ip, port := address.Addr(), int(address.Port())
	family, local := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: port, Addr: ip.As16()})
	if ip.Is4() {
		family, local = unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: ip.As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, address, err
	}
	// Without it, a restart would have to wait for the last connections to time out.
	err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err == nil {
		err = unix.Bind(fd, local)
	}
	if err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err == nil {
		local, err = unix.Getsockname(fd)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, address, err
	}
	switch local := local.(type) {
	case *unix.SockaddrInet4:
		port = local.Port
	case *unix.SockaddrInet6:
		port = local.Port
	}
	return os.NewFile(uintptr(fd), "listener"), netip.AddrPortFrom(ip, uint16(port)), nil
}

// accept waits for a connection. Its error is a unix.Errno unless the listener is closed.
func accept(listener *os.File) (*os.File, error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	closed := raw.Read(func(socket uintptr) (done bool) {
		fd, _, err = unix.Accept4(int(socket), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if closed != nil {
		return nil, closed
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "connection"), nil
}
