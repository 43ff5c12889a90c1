// Prints the walker's settings as CPython's own headers give them.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>
#include "internal/pycore_interp.h"
#include "internal/pycore_runtime.h"
#if PY_MINOR_VERSION == 10
#include "frameobject.h"
#elif PY_MINOR_VERSION < 14
#include "internal/pycore_frame.h"
#else
#include "internal/pycore_interpframe_structs.h"
#endif

#define IS(name, value) printf(#name " %ld\n", (long)(value))
#define AT(name, type, field) IS(name, offsetof(type, field))

int main(void) {
	IS(minor, PY_MINOR_VERSION);
	AT(object_type, PyObject, ob_type);
	AT(type_size, PyTypeObject, tp_basicsize);
	AT(bytes_length, PyBytesObject, ob_base.ob_size);
	AT(bytes_data, PyBytesObject, ob_sval);
	AT(text_length, PyASCIIObject, length);
	AT(text_state, PyASCIIObject, state);
	IS(ascii_data, sizeof(PyASCIIObject));
	AT(text_data, PyUnicodeObject, data);
	AT(interpreters, _PyRuntimeState, interpreters.head);
	AT(interpreter_next, PyInterpreterState, next);
	AT(thread_previous, PyThreadState, prev);
	AT(thread_next, PyThreadState, next);
	AT(thread_id, PyThreadState, thread_id);
	AT(code_file, PyCodeObject, co_filename);
	AT(code_lines, PyCodeObject, co_linetable);
	AT(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 10
	AT(interpreter_threads, PyInterpreterState, tstate_head);
	AT(thread_frame, PyThreadState, frame);
	AT(cframe_previous, CFrame, previous);
	AT(frame_previous, PyFrameObject, f_back);
	AT(frame_code, PyFrameObject, f_code);
	AT(frame_position, PyFrameObject, f_lasti);
	AT(frame_generator, PyFrameObject, f_gen);
	AT(frame_depth, PyFrameObject, f_stackdepth);
	AT(code_name, PyCodeObject, co_name);
	IS(code_size, sizeof(PyCodeObject));
#else
	AT(interpreter_threads, PyInterpreterState, threads.head);
	AT(frame_previous, _PyInterpreterFrame, previous);
	AT(code_name, PyCodeObject, co_qualname);
	AT(code_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11
	AT(cframe_previous, _PyCFrame, previous);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	AT(cframe_frame, _PyCFrame, current_frame);
	AT(frame_code, _PyInterpreterFrame, f_code);
	AT(frame_position, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION < 13
	AT(thread_cframe, PyThreadState, cframe);
#else
	AT(thread_frame, PyThreadState, current_frame);
	AT(frame_code, _PyInterpreterFrame, f_executable);
	AT(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 12
	AT(frame_owner, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 14
	IS(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
	IS(entry_owner, FRAME_OWNED_BY_CSTACK);
#endif
}
