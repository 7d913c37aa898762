//go:build linux && cgo

package moorage

import (
	"context"
	"errors"
	"io"
	"reflect"
	"sync"
)

// A call is a request under way. The goroutine that made it takes its messages.
type call struct {
	client    *Client
	id        uint64
	ctx       context.Context
	stop      context.CancelCauseFunc
	callbacks map[string]reflect.Value
	writers   map[Stream]io.Writer
	cleanups  []func()
	ended     bool // its last message has been taken
	skipped   bool // some items never reached their callback

	// The core bounds this queue: it pauses a call whose messages are not released.
	mutex sync.Mutex
	queue []*message
	news  chan struct{}
}

func newCall(ctx context.Context, client *Client) *call {
	c := &call{
		client:    client,
		id:        client.lastID.Add(1),
		callbacks: map[string]reflect.Value{},
		news:      make(chan struct{}, 1),
	}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	client.calls.Store(c.id, c)
	return c
}

func (c *call) release() {
	c.client.calls.Delete(c.id)
	c.stop(nil)
	for _, cleanup := range c.cleanups {
		cleanup()
	}
}

func (c *call) deliver(m *message) {
	c.mutex.Lock()
	c.queue = append(c.queue, m)
	c.mutex.Unlock()
	select {
	case c.news <- struct{}{}:
	default:
	}
}

func (c *call) take() (m *message) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.queue) > 0 {
		m, c.queue = c.queue[0], c.queue[1:]
	}
	return m
}

// next waits for a message. It returns nil if the client closed before the call could start.
func (c *call) next() *message {
	m := c.take()
	for open := true; m == nil && open; m = c.take() {
		select {
		case <-c.news:
		case <-c.client.life.Done():
			open = false
		}
	}
	c.ended = m == nil || m.kind == resultMessage || m.kind == errorMessage
	return m
}

func (c *call) wait(out any) error {
	defer c.abandon()
	// From another goroutine, so that the work stops even while a callback blocks.
	defer context.AfterFunc(c.ctx, func() { c.client.native.abort(c.id) })()
	for {
		m := c.next()
		if c.ended {
			return c.conclude(m, out)
		}
		if err := c.serve(m); err != nil {
			return err
		}
	}
}

// abandon sees a call to its end after a callback has panicked.
func (c *call) abandon() {
	if !c.ended {
		c.client.native.abort(c.id)
	}
	for !c.ended {
		if m := c.next(); m != nil {
			c.client.native.release(m)
		}
	}
}

func (c *call) serve(m *message) error {
	defer c.client.native.release(m)
	callback := c.callbacks[m.name]
	if m.kind == questionMessage {
		return c.answer(m, callback)
	}
	items := reflect.New(reflect.SliceOf(callback.Type().In(0))).Elem()
	if err := c.client.decode(m.payload, items); err != nil {
		return err
	}
	for i := range items.Len() {
		if c.skipped = c.ctx.Err() != nil; c.skipped {
			break
		}
		callback.Call([]reflect.Value{items.Index(i)})
	}
	return nil
}

func (c *call) answer(m *message, callback reflect.Value) error {
	if c.ctx.Err() != nil {
		return contextError(c.ctx)
	}
	question := reflect.New(callback.Type().In(0)).Elem()
	if err := c.client.decode(m.payload, question); err != nil {
		return err
	}
	body, err := encodeReply("result", callback.Call([]reflect.Value{question})[0])
	if err == nil {
		c.client.native.reply(m, body)
	}
	return explain(m.name, err)
}

// conclude returns a whole result even if the context has ended: it may name a new sandbox.
func (c *call) conclude(m *message, out any) error {
	if m == nil {
		return clientClosed()
	}
	defer c.client.native.release(m)
	if m.kind == errorMessage {
		err := parseError(m.json)
		if c.ctx.Err() != nil && errors.Is(err, ErrCancelled) {
			return contextError(c.ctx)
		}
		return err
	}
	if _, broken := context.Cause(c.ctx).(streamError); broken || c.skipped {
		return contextError(c.ctx)
	}
	if out == nil {
		return nil
	}
	return c.client.decode(m.payload, reflect.ValueOf(out).Elem())
}
