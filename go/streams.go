//go:build linux && cgo

package moorage

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"syscall"
	"time"
)

// How long a finished call waits for a Read of its input to return. One may block for ever.
const readerGrace = 20 * time.Millisecond

// A streamError is the cause of a call's end when the caller's reader or writer has failed.
type streamError struct{ error }

func (c *call) breakOff(doing string, err error) {
	c.stop(streamError{fmt.Errorf("moorage: %s: %w", doing, err)})
}

// addWriter sends one stream of an Output callback to w. It reports whether that is the first.
func (c *call) addWriter(callback string, stream Stream, w io.Writer) bool {
	if c.writers == nil {
		c.writers = map[Stream]io.Writer{}
		c.callbacks[callback] = reflect.ValueOf(c.write)
	}
	c.writers[stream] = w
	return len(c.writers) == 1
}

func (c *call) write(output Output) {
	if w := c.writers[output.Stream]; w != nil {
		if _, err := w.Write(output.Data); err != nil {
			c.breakOff("writing "+string(output.Stream), err)
		}
	}
}

// addReader returns a descriptor that gives what r does, until the call is released.
func (c *call) addReader(r io.Reader) (int, error) {
	if file, ok := r.(*os.File); ok {
		return c.borrow(file)
	}
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return -1, err
	}
	defer readEnd.Close()
	fd, err := c.borrow(readEnd)
	if err != nil {
		writeEnd.Close()
		return -1, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		// After a failure the pipe stays open, or the command would take half its input for all.
		if _, err := io.Copy(writeEnd, r); err != nil {
			c.breakOff("reading the input", err)
		} else {
			writeEnd.Close()
		}
	}()
	c.cleanups = append(c.cleanups, func() {
		writeEnd.Close()
		select {
		case <-copied:
		case <-time.After(readerGrace):
		}
	})
	return fd, nil
}

// borrow copies a file's descriptor, so that closing the file cannot take it from the core.
func (c *call) borrow(file *os.File) (fd int, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return -1, err
	}
	if closed := raw.Control(func(given uintptr) { fd, err = duplicate(given) }); closed != nil {
		return -1, closed
	}
	if err == nil {
		c.cleanups = append(c.cleanups, func() { syscall.Close(fd) })
	}
	return fd, err
}
