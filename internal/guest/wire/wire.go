// Package wire defines the messages between the host and the agent in a guest. The host puts a Job in the
// initramfs, and the agent answers with frames: a kind, a 16-bit length and data. It imports only the standard
// library.
package wire

import (
	"encoding/binary"
	"io"
)

// JobFile is where the guest finds its Job, as JSON.
const JobFile = "/etc/job.json"

// A Job is what one boot does.
type Job struct {
	Modules []string // files to load, in order
	Command string   // for sh -c
	Dir     string
	Env     []string
	// HostFiles asks for the HostFolders to be mounted.
	HostFiles bool
}

// HostFolders returns the folders under the host's root that a guest can mount over 9p. Each name is also its mount
// tag.
func HostFolders() []string { return []string{"usr", "etc"} }

// A Kind says what a frame holds.
type Kind byte

// The kinds of frame. Exit or Failure is the last.
const (
	Stdout  Kind = iota
	Stderr       // as Stdout, a piece of the command's output
	Exit         // one byte: the command's status
	Failure      // why the command could not be run
)

// MaxData is the largest number of bytes in a frame. The guest's virtio driver would split a longer write.
const MaxData = 16 << 10

// Write sends a frame in one call, so that frames of several writers do not mix.
func Write(w io.Writer, kind Kind, data []byte) error {
	data = data[:min(len(data), MaxData)]
	frame := binary.LittleEndian.AppendUint16([]byte{byte(kind)}, uint16(len(data)))
	_, err := w.Write(append(frame, data...))
	return err
}

// Read receives a frame.
func Read(r io.Reader) (Kind, []byte, error) {
	var header [3]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	data := make([]byte, binary.LittleEndian.Uint16(header[1:]))
	_, err := io.ReadFull(r, data)
	return Kind(header[0]), data, err
}
