// Package perfdata writes and reads perf's file format, perf.data.
//
// gtr's records become samples of made-up tracepoints, which perf shows with
// their fields. perf keeps its descriptions in sections that are written last, so
// all that the Reader needs is also among the data, in notes: records of a type
// that perf has retired and skips. A recording can then be read up to wherever
// it was cut.
package perfdata

import "golang.org/x/sys/unix"

// Version is that of gtr's notes, and of what they and the samples hold as Private.
const Version = 1

const (
	fileMagic    = "PERFILE2"
	swappedMagic = "2ELIFREP"
	oldMagic     = "PERFFILE"

	fileHeaderSize   = 104
	pipeHeaderSize   = 16
	sectionSize      = 16
	recordHeaderSize = 8
	maxRecordSize    = 1<<16 - 8
	attrSize         = unix.PERF_ATTR_SIZE_VER3
	buildIDSize      = 20
)

// The records that perf adds to the kernel's.
const (
	firstUserRecord   = 64
	recordAttr        = 64
	recordNote        = 65 // PERF_RECORD_HEADER_EVENT_TYPE
	recordTracing     = 66
	recordRoundEnd    = 68
	recordAuxtrace    = 71
	recordFeature     = 80
	recordCompressed  = 81
	recordCompressed2 = 83
)

// The sections that follow the data, by their bits in the file's header.
const (
	featureTracing  = 1
	featureBuildIDs = 2
	featureHost     = 3
	featureRelease  = 4
	featureMachine  = 6
	featureCPUs     = 7
	featureCommand  = 11
	featureEvents   = 12
	featureFolder   = 24
	featureClock    = 29
)

const (
	miscMappingBuildID = 1 << 14
	miscBuildIDSize    = 1 << 15
	// A call chain's words from contextFirst up say whose frames follow.
	contextFirst  = 1<<64 + unix.PERF_CONTEXT_MAX
	contextKernel = 1<<64 + unix.PERF_CONTEXT_KERNEL
	contextUser   = 1<<64 + unix.PERF_CONTEXT_USER
	// kernelReference is the symbol at which the kernel's mapping starts.
	kernelReference = "_text"
	everyProcess    = -1
)

// A note is noteMagic, then 32 bits each of Version, kind and length, then that many bytes.
const (
	noteMagic = "gtr\x00"
	// leastNoteSize is what perf's own records of this type had.
	leastNoteSize = 80
)

// The kinds of note.
const (
	noteRun     = iota // a trace.Run as JSON; the first note
	noteType           // a trace.Type as JSON; samples number these from 1
	notePrivate        // the writer's own
	notePart           // the start of a long note, which the next goes on with
	noteEnd            // the last record
)

// In the raw data of gtr's samples, a tracepoint's common fields come first, and
// then where the record's Private is.
const (
	rawPrivate = 8
	rawFields  = 16
)
