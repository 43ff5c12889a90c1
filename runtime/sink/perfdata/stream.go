package perfdata

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A record is one record of the file. It is small enough for the compiler to keep in registers.
type record struct {
	data []byte // with the header
	// offset is the record's place in its file, or that of the compressed record that holds its end.
	offset uint64
}

func (rec record) kind() uint32 { return binary.LittleEndian.Uint32(rec.data) }
func (rec record) misc() uint64 { return uint64(binary.LittleEndian.Uint16(rec.data[4:])) }
func (rec record) body() []byte { return rec.data[recordHeaderSize:] }

// sizeOf returns the size in the header that data starts with.
func sizeOf(data []byte) int { return int(binary.LittleEndian.Uint16(data[6:])) }

// A splitter buffers bytes, and divides them into records.
type splitter struct {
	in     io.Reader
	memory []byte
	rest   []byte // the part of memory that has not been returned
}

var errNoLength = errors.New("no length")

// take returns the next record if all of it is in the buffer. It is valid until the next fill.
func (s *splitter) take() (next record, whole bool, err error) {
	if len(s.rest) < recordHeaderSize {
		return next, false, nil
	}
	size := sizeOf(s.rest)
	if size < recordHeaderSize {
		return next, false, errNoLength
	} else if size > len(s.rest) {
		return next, false, nil
	}
	next = record{data: s.rest[:size:size]}
	s.rest = s.rest[size:]
	return next, true, nil
}

// fill reads once. It fails only if that gives nothing.
func (s *splitter) fill() error {
	if s.memory == nil {
		s.memory = make([]byte, 2<<16)
	}
	kept := copy(s.memory, s.rest)
	n, err := io.ReadAtLeast(s.in, s.memory[kept:], 1)
	s.rest = s.memory[:kept+n]
	return err
}

// A stream reads the records of one file, in the order in which they are stored.
//
// Under perf record -z, the data of all the compressed records forms a single Zstandard frame,
// which never ends. One of the kernel's records can span several of them, and perf's own records
// lie between them uncompressed.
type stream struct {
	file        *io.SectionReader
	offset, end uint64
	// mayBeCut says that the file does not state its size, or is known to be too short. cut is set
	// once it has ended within a record.
	mayBeCut, cut bool
	stored        splitter

	// The remaining fields are in use from the first compressed record on.
	unpacked splitter
	packed   []byte   // what the decoder has not read of the latest compressed record
	packedAt uint64   // where that record is
	consumed bool     // the decoder has read something since it was last asked for data
	between  []record // uncompressed records that were met while feeding the decoder
	// storedErr is why the decoder got no more input, and err is why it gave no more output.
	storedErr, err error
}

func newStream(file *io.SectionReader, data section, mayBeCut bool) *stream {
	s := &stream{file: file, end: data.offset + data.size, mayBeCut: mayBeCut}
	s.seek(data.offset)
	return s
}

func (s *stream) seek(offset uint64) {
	s.offset, s.stored.rest = offset, nil
	s.stored.in = io.NewSectionReader(s.file, int64(offset), int64(s.end-offset))
}

// nextStored is next without decompression.
func (s *stream) nextStored() (record, error) {
	for {
		next, whole, err := s.stored.take()
		switch {
		case whole:
			next.offset = s.offset
			s.offset += uint64(len(next.data))
			return next, s.skipAttachment(next)
		case err != nil && s.mayBeCut && sizeOf(s.stored.rest) == 0:
			// After a crash, blocks that were never written read as zeros.
			return record{}, s.endsWithinRecord()
		case err != nil:
			return record{}, damaged("the record at byte %d has no length", s.offset)
		}
		if err := s.stored.fill(); errors.Is(err, io.EOF) && len(s.stored.rest) > 0 {
			return record{}, s.endsWithinRecord()
		} else if err != nil {
			return record{}, err
		}
	}
}

// skipAttachment moves past the data that follows two kinds of record, and that their size leaves out.
func (s *stream) skipAttachment(rec record) error {
	var size uint64
	switch rec.kind() {
	case recordAuxtrace:
		size = newCursor(rec.body()).u64()
	case recordTracing:
		size = newCursor(rec.body()).u32()
	default:
		return nil
	}
	if size > s.end-s.offset {
		return s.endsWithinRecord()
	}
	s.seek(s.offset + size)
	return nil
}

func (s *stream) endsWithinRecord() error {
	if !s.mayBeCut {
		return damaged("the record at byte %d runs past the end of the data", s.offset)
	}
	s.cut = true
	return io.EOF
}

// next returns the next record, which is valid until the next call.
func (s *stream) next() (record, error) {
	if s.unpacked.in == nil {
		next, err := s.nextStored()
		if err != nil || !s.takePacked(next) {
			return next, err
		}
		// The window is that of perf's highest level of compression.
		if s.unpacked.in, err = zstd.NewReader(packedData{s}, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)); err != nil {
			return record{}, err
		}
	}
	for len(s.between) == 0 {
		next, whole, err := s.unpacked.take()
		switch {
		case whole:
			next.offset = s.packedAt
			return next, nil
		case err != nil:
			return record{}, damaged("a record in the compressed data at byte %d has no length", s.packedAt)
		case s.err != nil:
			return record{}, s.err
		}
		s.consumed = false
		if err := s.unpacked.fill(); err != nil {
			s.err = s.whyUnpackingEnded(err)
		}
	}
	next := s.between[0]
	s.between = s.between[1:]
	return next, nil
}

func (s *stream) whyUnpackingEnded(err error) error {
	if s.storedErr == nil {
		return damaged("the compressed data at byte %d cannot be unpacked: %v", s.packedAt, err)
	}
	// Since the frame never ends, the decoder reports an early end for a whole file too.
	s.cut = s.cut || s.consumed || len(s.unpacked.rest) > 0
	return s.storedErr
}

// takePacked reports whether a record is a compressed one, and if so makes it the decoder's next input.
func (s *stream) takePacked(rec record) bool {
	switch rec.kind() {
	case recordCompressed:
		s.packed = rec.body()
	case recordCompressed2:
		c := newCursor(rec.body())
		if s.packed = c.Take(c.u64()); c.Overrun {
			s.storedErr = tooShort(rec)
		}
	default:
		return false
	}
	s.packedAt = rec.offset
	return true
}

// packedData is the decoder's input: the data of a stream's compressed records.
type packedData struct{ *stream }

func (s packedData) Read(into []byte) (int, error) {
	for len(s.packed) == 0 {
		if s.storedErr != nil {
			return 0, s.storedErr
		}
		var next record
		if next, s.storedErr = s.nextStored(); s.storedErr == nil && !s.takePacked(next) {
			next.data = slices.Clone(next.data)
			s.between = append(s.between, next)
		}
	}
	n := copy(into, s.packed)
	s.packed, s.consumed = s.packed[n:], true
	return n, nil
}
