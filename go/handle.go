//go:build linux && cgo

package moorage

import (
	"context"
	"errors"
	"sync/atomic"
)

// A handle is what a Sandbox, a Session and their like hold besides their ids.
type handle struct {
	client *Client
	closed atomic.Bool
}

// A target is a pointer to a struct that embeds a handle.
type target interface {
	base() *handle
}

func (h *handle) base() *handle {
	return h
}

func (h *handle) check() error {
	switch {
	case h.client == nil:
		return fail(ErrInvalid, "the handle did not come from a client")
	case h.client.closed.Load():
		return clientClosed()
	case h.closed.Load():
		return fail(ErrClosed, "the handle is closed")
	}
	return nil
}

// link cannot fail, so a closed handle gives a closed one.
func link[T target](from target, to T) T {
	to.base().client = from.base().client
	to.base().closed.Store(from.base().closed.Load())
	return to
}

// closeHandle calls the handle's closing operation the first time, if it has one.
func closeHandle(t target, operation string) error {
	h := t.base()
	if h.closed.Swap(true) || h.client == nil || operation == "" {
		return nil
	}
	err := request{on: t, operation: operation}.send(context.Background(), nil)
	if errors.Is(err, ErrClosed) {
		return nil // closing the client has done the work
	}
	return err
}
