//go:build linux && cgo

package moorage

/*
#cgo CFLAGS: -std=gnu11 -D_GNU_SOURCE -fno-strict-aliasing -fvisibility=hidden
#cgo CFLAGS: -I${SRCDIR}/../include -I${SRCDIR}/../core
#cgo LDFLAGS: -Wl,--as-needed -lcurl -lyajl -lz -lsqlite3 -larchive -lsodium -lyaml -lm

// pkg-config would name a missing library, but not the remedy.
#if !__has_include(<curl/curl.h>) || !__has_include(<yajl/yajl_gen.h>) || \
    !__has_include(<zlib.h>) || !__has_include(<sqlite3.h>) || \
    !__has_include(<archive.h>) || !__has_include(<sodium.h>) || !__has_include(<yaml.h>)
#error "Moorage needs libraries that are not installed. On Debian or Ubuntu, run: sudo apt-get install libcurl4-openssl-dev libyajl-dev zlib1g-dev libsqlite3-dev libarchive-dev libsodium-dev libyaml-dev"
#endif

#include <moorage.h>
#include <moorage/async.h>
*/
import "C"

import (
	"sync"
	"unsafe"

	_ "moorage.example/moorage" // the C sources
)

// Version is the version of the library.
const Version = C.MOOR_VERSION

const (
	resultMessage   = C.MOOR_MESSAGE_RESULT
	errorMessage    = C.MOOR_MESSAGE_ERROR
	itemsMessage    = C.MOOR_MESSAGE_ITEMS
	questionMessage = C.MOOR_MESSAGE_QUESTION
	pluginMessage   = C.MOOR_MESSAGE_PLUGIN
)

// native is the narrow entry of the C library.
type native struct {
	// Go gives a thread to each goroutine that is held up in C, so only one goes in at a time.
	mutex  sync.Mutex
	client *C.moor_client // nil once freed
}

// A payload is JSON, and the bytes that it refers to by offset and size.
type payload struct {
	json, bytes []byte
}

// A message's payload is C memory, which is valid until release or reply.
type message struct {
	payload
	kind int
	id   uint64
	name string
	raw  *C.moor_message
}

func chars(data []byte) (*C.char, C.size_t) {
	return (*C.char)(unsafe.Pointer(unsafe.SliceData(data))), C.size_t(len(data))
}

func view(data *C.char, size C.size_t) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(data)), size)
}

func takeError(failure *C.moor_error) error {
	if failure == nil {
		return nil
	}
	defer C.moor_error_free(failure)
	text := C.moor_error_to_json(failure)
	if text == nil {
		return fail(ErrNoMemory, "out of memory")
	}
	defer C.moor_string_free(text)
	return parseError([]byte(C.GoString(text)))
}

// open returns the descriptor that is readable while receive has something.
func (n *native) open() (int, error) {
	var client *C.moor_client
	if err := takeError(C.moor_client_new(&client)); err != nil {
		return -1, err
	}
	n.client = client
	return int(C.moor_client_fd(client)), nil
}

func (n *native) free() {
	n.mutex.Lock()
	client := n.client
	n.client = nil
	n.mutex.Unlock()
	C.moor_client_free(client)
}

func (n *native) submit(id uint64, operation string, p payload) error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.client == nil {
		return clientClosed()
	}
	name, _ := chars([]byte(operation + "\x00"))
	json, jsonSize := chars(p.json)
	bytes, bytesSize := chars(p.bytes)
	return takeError(C.moor_submit(n.client, C.uint64_t(id), name, json, jsonSize, bytes, bytesSize))
}

func (n *native) abort(id uint64) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.client != nil {
		C.moor_abort(n.client, C.uint64_t(id))
	}
}

// receive needs no lock: one goroutine calls it, and that one ends before free.
func (n *native) receive() *message {
	raw := C.moor_receive(n.client)
	if raw == nil {
		return nil
	}
	body := payload{view(raw.json, raw.json_size), view(raw.bytes, raw.bytes_size)}
	return &message{body, int(raw.kind), uint64(raw.id), C.GoString(raw.name), raw}
}

// release does nothing to a message that has had its reply.
func (n *native) release(m *message) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	C.moor_message_free(m.raw)
	*m = message{}
}

func (n *native) reply(m *message, p payload) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	json, jsonSize := chars(p.json)
	bytes, bytesSize := chars(p.bytes)
	C.moor_reply(m.raw, json, jsonSize, bytes, bytesSize)
	*m = message{}
}
