// Package perfdata writes and reads perf's file format, perf.data.
//
// Each type of record becomes a made-up tracepoint, and each record a sample of it, so perf can
// show the fields. perf expects the descriptions of events in sections at the end of the file,
// which are missing if gtr is killed. So everything that the Reader needs is also written among
// the samples, in notes. A note is a record of a type that perf no longer uses, and skips. As a
// result, a recording can be read up to the point where it was cut.
//
// The Reader also reads what perf record writes: to a file, a pipe or a folder, and compressed or
// not. It returns the samples that perf script would show.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package perfdata

import "golang.org/x/sys/unix"

// Version is the version of gtr's own part of the format: the notes, and the Private data in notes
// and samples.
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

// The record types that the perf tool adds to the kernel's.
const (
	firstUserRecord   = 64
	recordAttr        = 64
	recordNote        = 65 // PERF_RECORD_HEADER_EVENT_TYPE
	recordTracing     = 66
	recordBuildID     = 67
	recordRoundEnd    = 68
	recordAuxtrace    = 71
	recordStat        = 76
	recordFeature     = 80
	recordCompressed  = 81
	recordCompressed2 = 83
	recordCPUStats    = 85
	lastUserRecord    = 86
)

// recordDeferred is PERF_RECORD_CALLCHAIN_DEFERRED, the last of the kernel's record types.
const recordDeferred = 22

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
	miscFiltered    = 1 << 15 // in PERF_RECORD_LOST_SAMPLES
	bitDefers       = 1 << 38 // defer_callchain, in a perf_event_attr
	miscBuildIDSize = 1 << 15
	// In a call chain, a word of contextFirst or more is not an address. It says whether the
	// frames that follow are the kernel's or the user's.
	contextFirst  = 1<<64 + unix.PERF_CONTEXT_MAX
	contextKernel = 1<<64 + unix.PERF_CONTEXT_KERNEL
	contextUser   = 1<<64 + unix.PERF_CONTEXT_USER
	// contextDeferred is followed by a cookie, which stands for the user's frames.
	contextDeferred = 1<<64 - 640
	// kernelReference is the symbol at which the kernel's mapping starts.
	kernelReference = "_text"
	everyProcess    = -1
)

// A note is noteMagic, then 32 bits each of Version, kind and length, then that many bytes.
const (
	noteMagic = "gtr\x00"
	// minNoteSize is the size that perf's own records of this type had. Shorter notes are padded
	// to it.
	minNoteSize = 80
)

// The kinds of note.
const (
	noteRun     = iota // a trace.Run as JSON; the first note
	noteType           // a trace.Type as JSON; samples refer to these by number, from 1
	notePrivate        // data from Writer.Note
	notePart           // a leading part of a long note; the next note continues it
	noteEnd            // the last record
)

// Offsets in the raw data of gtr's samples. It starts with the fields that all tracepoints have.
// Then come the offset and length of the record's Private, and then its own fields.
const (
	rawPrivate = 8
	rawFields  = 16
)
