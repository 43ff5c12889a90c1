package object

import "gtr/compiler/types"

// An envelope is a record in a ring that is for the reader itself. Its header has EnvelopeBatch in
// place of a batch's number, and an EnvelopeKind in place of a record's index.
const (
	EnvelopeBatch = 1<<31 - 2
	// EnvelopeKey is the offset of a word that says which holder or recorder is meant.
	EnvelopeKey = HeaderSite
	// EnvelopeValue is the offset of a word whose meaning depends on the kind. The contents follow.
	EnvelopeValue = HeaderSize
	EnvelopeSize  = EnvelopeValue + types.WordSize
)

// An EnvelopeKind says what an envelope asks of the reader.
type EnvelopeKind int

// The kinds of envelope.
const (
	// HoldEnvelope has a record to hold. Its value is 1 if that comes from a function of the
	// outermost span, and so must not be lost to the bound on a call's records.
	HoldEnvelope EnvelopeKind = iota
	// DropEnvelope drops what the holder has sent since the time in its value.
	DropEnvelope
	// KeepEnvelope delivers what the holder has sent since the time in its value, together with
	// the entries of its buffer, which are the contents.
	KeepEnvelope
	// FlushEnvelope flushes a recorder. Its key is twice the recorder's number, plus 1 if the flush has
	// changed halves. Its value is what RecorderNext was before that.
	FlushEnvelope
)
