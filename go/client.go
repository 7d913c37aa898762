//go:build linux && cgo

package moorage

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

// Client is a connection to one store. Any number of goroutines may share it.
type Client struct {
	handle
	native  native
	wakeups *os.File

	// life ends when no more messages will come.
	life context.Context

	// unclosed ends as soon as Close is called, since that waits for a plug-in's Create.
	unclosed     context.Context
	beginClosing func()

	lastID  atomic.Uint64
	calls   sync.Map // of *call, by id
	plugins sync.Map // of what methodsOf gives, by id
}

// Open opens a client. The context governs only the opening.
func Open(ctx context.Context, options *ClientOptions) (*Client, error) {
	c := new(Client)
	c.client = c
	fd, err := c.native.open()
	if err != nil {
		return nil, err
	}
	// Go's poller watches a copy, since the library closes the descriptor itself.
	if fd, err = duplicate(uintptr(fd)); err != nil {
		c.native.free()
		return nil, asError(err, ErrIO)
	}
	c.wakeups = os.NewFile(uintptr(fd), "moorage")
	life, end := context.WithCancel(context.Background())
	c.life = life
	c.unclosed, c.beginClosing = context.WithCancel(life)
	go c.pump(end)

	err = request{on: c, operation: "client.open", options: options}.run(ctx, nil)
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close cancels the client's calls and releases it. Sandboxes and turns carry on. Later calls fail
// with [ErrClosed]. Closing again does nothing.
func (c *Client) Close() error {
	if c.closed.Swap(true) || c.client == nil {
		return nil
	}
	c.beginClosing()
	err := request{on: c, operation: "client.close"}.send(context.Background(), nil)
	c.wakeups.Close()
	<-c.life.Done()
	c.native.free()
	return err
}

// pump hands out messages until the descriptor is closed. It never waits for their takers.
func (c *Client) pump(end func()) {
	defer end()
	poller, _ := c.wakeups.SyscallConn() // fails only for a nil file
	poller.Read(func(uintptr) bool {
		for m := c.native.receive(); m != nil; m = c.native.receive() {
			if m.kind == pluginMessage {
				go c.servePlugin(m)
			} else if waiting, ok := c.calls.Load(m.id); ok {
				waiting.(*call).deliver(m)
			} else {
				c.native.release(m)
			}
		}
		return false
	})
}

func duplicate(fd uintptr) (int, error) {
	// Above the standard three, even if those are closed: to the core, 0 means "none".
	made, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_DUPFD_CLOEXEC, 3)
	if errno != 0 {
		return -1, os.NewSyscallError("dup", errno)
	}
	return int(made), nil
}
