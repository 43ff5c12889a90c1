package kernel

import (
	"encoding/binary"
	"os"

	"gtr/runtime/internal/scan"
)

// An enum's constants are not indexed by name, and the btf library can list them only by decoding
// every type, which takes several times as long as all the rest of a start. So this file walks the
// kernel's raw BTF instead. Documentation/bpf/btf.rst in the kernel's source describes the format.

const ownBTF = "/sys/kernel/btf/vmlinux"

// The kinds of type that this file must tell apart.
const (
	kindEnum   = 6
	kindEnum64 = 19
)

// recordSizes gives, for each kind of type, the bytes that follow the common part of its record,
// and the bytes of each of its members.
var recordSizes = [...]struct{ fixed, member int }{
	1: {4, 0}, 3: {12, 0}, 4: {0, 12}, 5: {0, 12}, kindEnum: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, kindEnum64: {0, 12},
}

// readOwnEnumerators returns the enum constants of the kernel proper, or nil if it cannot.
func readOwnEnumerators() map[string]int64 {
	data, _ := os.ReadFile(ownBTF) // decoding the types reports any failure
	return parseEnumerators(data)
}

// parseEnumerators returns the first constant of each name in raw BTF. It returns nil for data that
// it does not understand.
func parseEnumerators(data []byte) map[string]int64 {
	const headerSize, magic, commonSize = 24, 0xeb9f, 12
	if len(data) < headerSize || binary.NativeEndian.Uint16(data) != magic {
		return nil
	}
	word := binary.NativeEndian.Uint32
	section := func(at int) []byte {
		start := min(uint64(word(data[4:]))+uint64(word(data[at:])), uint64(len(data)))
		return data[start:min(start+uint64(word(data[at+4:])), uint64(len(data)))]
	}
	records, names, found := section(8), section(16), map[string]int64{}
	for len(records) >= commonSize {
		info := word(records[4:])
		kind, members, isSigned := int(info>>24&0x7f), int(info&0xffffff), info>>31 == 1
		if kind >= len(recordSizes) {
			return nil
		}
		sizes := recordSizes[kind]
		size := commonSize + sizes.fixed + members*sizes.member
		if size > len(records) {
			return nil
		}
		for member := records[commonSize:size]; len(member) > 0 && (kind == kindEnum || kind == kindEnum64); member = member[sizes.member:] {
			value := int64(word(member[4:]))
			if kind == kindEnum64 {
				value |= int64(word(member[8:])) << 32
			} else if isSigned {
				value = int64(int32(value))
			}
			name := scan.StringAt(names, uint64(word(member)))
			if _, seen := found[name]; !seen {
				found[name] = value
			}
		}
		records = records[size:]
	}
	return found
}
