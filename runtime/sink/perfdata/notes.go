package perfdata

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"golang.org/x/sys/unix"

	"gtr/runtime/sink/trace"
)

// surveyOwn reads the notes of a Writer's file.
func (r *Reader) surveyOwn(private func([]byte) error) error {
	if err := r.readRun(); err != nil {
		return err
	}
	for r.Cut = true; r.damage == nil; {
		rec, err := r.streams[0].next()
		var data []byte
		switch {
		case isEnd(err):
			return nil
		case err != nil:
			r.damage, r.damagedAt = err, r.streams[0].offset
		case rec.kind() == recordNote:
			data, r.damage = r.takeNote(rec)
			r.damagedAt = rec.offset
		case rec.kind() == unix.PERF_RECORD_SAMPLE, rec.kind() == unix.PERF_RECORD_LOST:
			r.surveyRecord(rec)
		}
		if data != nil {
			if err := private(data); err != nil {
				return err
			}
		}
	}
	if r.Cut = r.streams[0].mayBeCut; r.Samples == 0 {
		return r.damage
	}
	return nil
}

// readRun reads the first note, which has several parts if the command line is long.
func (r *Reader) readRun() error {
	for {
		next, err := r.streams[0].next()
		if err != nil {
			return errNoRecord
		}
		switch kind, text, err := r.joinNote(next); {
		case err != nil:
			return err
		case kind == notePart:
		case kind != noteRun || json.Unmarshal(text, &r.Run) != nil:
			return damaged("it describes no run")
		default:
			return nil
		}
	}
}

// joinNote collects the parts of a note. It returns no data for a notePart, and the whole note at
// its last part.
func (r *Reader) joinNote(note record) (kind uint64, data []byte, err error) {
	c := newCursor(note.body())
	magic, version, kind, data := string(c.Take(uint64(len(noteMagic)))), c.u32(), c.u32(), c.Take(c.u32())
	switch {
	case magic == noteMagic && version != Version:
		return 0, nil, fmt.Errorf("it is in version %d of gtr's format, and this gtr reads version %d", version, Version)
	case note.kind() != recordNote || magic != noteMagic || c.Overrun:
		return 0, nil, damaged("the record at byte %d is not one of gtr's", note.offset)
	}
	if r.note = append(r.note, data...); kind == notePart {
		return kind, nil, nil
	}
	data, r.note = r.note, nil
	return kind, data, nil
}

// takeNote handles a note. It returns data only for a private note that is complete.
func (r *Reader) takeNote(note record) ([]byte, error) {
	kind, data, err := r.joinNote(note)
	if err != nil {
		return nil, err
	}
	switch kind {
	case notePrivate:
		return data, nil
	case noteType:
		t := &trace.Type{}
		if json.Unmarshal(data, t) != nil {
			return nil, damaged("the event at byte %d is not described", note.offset)
		}
		e := &Event{Type: t, attr: attrOf(t, len(r.events)+1)}
		r.events = append(r.events, e)
		r.byID[uint64(len(r.events))] = e
	case noteEnd:
		r.Cut = false
	}
	return nil, nil
}

// privateOf returns the part of raw data that is a record's Private.
func privateOf(raw []byte) ([]byte, bool) {
	if len(raw) < rawFields {
		return nil, false
	}
	c := newCursor(raw)
	c.Take(uint64(binary.LittleEndian.Uint16(raw[rawPrivate:])))
	private := c.Take(uint64(binary.LittleEndian.Uint16(raw[rawPrivate+2:])))
	return private, !c.Overrun
}
