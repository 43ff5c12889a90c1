package value

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/types"
)

// displayed returns the text of an argument whose type has a Display. It reports false if that does
// not suit this value, which is then shown as any other.
func (c *Codec) displayed(d types.Datum) (text string, suits bool) {
	shown := d.Type.Shown
	if shown == nil || d.Tag() != types.TagPayload {
		return "", false
	}
	if d.Type.Kind == types.String {
		data, _ := d.Buffer()
		return addressText(shown.As, data)
	}
	if d.Type.Kind != types.Int && d.Type.Kind != types.Pointer {
		return "", false
	}
	switch n := d.Word(); {
	case shown.As == types.AsIP:
		return addressText(shown.As, binary.LittleEndian.AppendUint32(nil, uint32(n)))
	case shown.As == types.AsCode && object.Frame(n).InKernel():
		return c.symbolText(object.Frame(n)), true
	case shown.Names != nil && shown.Names.Covers(n):
		_, isNamed := shown.Names.Find(n)
		return shown.Names.Of(n), isNamed || shown.Names.Flags || shown.Names.Mask != -1
	}
	return "", false
}

func addressText(as types.Notation, data []byte) (text string, suits bool) {
	const macSize, hex = 6, "0123456789abcdef"
	switch {
	case as == types.AsIP:
		address, ok := netip.AddrFromSlice(data)
		return address.String(), ok
	case as == types.AsMAC && len(data) >= macSize:
		var mac []byte
		for _, b := range data[:macSize] {
			mac = append(mac, ':', hex[b>>4], hex[b&0xf])
		}
		return string(mac[1:]), true
	case as != types.AsSocket || len(data) < unix.SizeofSockaddrInet4:
		return "", false
	}
	// A socket's address starts with its family and its port. IPv6 then has four bytes of flow label.
	port := binary.BigEndian.Uint16(data[2:])
	switch family := binary.LittleEndian.Uint16(data); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[4:])), port).String(), true
	case family == unix.AF_INET6 && len(data) >= unix.SizeofSockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(data[8:])), port).String(), true
	}
	return "", false
}
