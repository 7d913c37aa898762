//go:build linux && cgo

package moorage_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"moorage.example/moorage/examples/go/provider/folders"
	"moorage.example/moorage/examples/go/store/maps"
	moorage "moorage.example/moorage/go"
)

// A hooked provider calls a function before it creates a sandbox.
type hooked struct {
	folders.Provider
	hook func(context.Context) error
}

func (h hooked) Create(ctx context.Context, spec moorage.SandboxSpec) (moorage.SandboxLayout, error) {
	if err := h.hook(ctx); err != nil {
		return moorage.SandboxLayout{}, err
	}
	return h.Provider.Create(ctx, spec)
}

func createHooked(t *testing.T, client *moorage.Client, hook func(context.Context) error) error {
	provider := hooked{folders.Provider{Root: t.TempDir()}, hook}
	expectEqual(t, client.RegisterProvider(ctx, "hooked", provider), nil)
	_, err := client.CreateSandbox(ctx, &moorage.SandboxOptions{Provider: "hooked"})
	return err
}

func TestPluginFailuresAreErrors(t *testing.T) {
	for text, test := range map[string]struct {
		code moorage.ErrorCode
		hook func(context.Context) error
	}{
		"panicked: ouch": {moorage.ErrPlugin, func(context.Context) error { panic("ouch") }},
		"no reply":       {moorage.ErrPlugin, func(context.Context) error { runtime.Goexit(); return nil }},
		"a\uFFFDb\uFFFD": {moorage.ErrPlugin, func(context.Context) error { return errors.New("a\xffb\x00") }},
		"no key: denied": {moorage.ErrDenied, func(context.Context) error {
			return fmt.Errorf("no key: %w", moorage.ErrDenied)
		}},
	} {
		expectError(t, createHooked(t, open(t, moorage.ClientOptions{}), test.hook), text, test.code)
	}
}

func TestAPluginMayCallTheLibrary(t *testing.T) {
	client := open(t, moorage.ClientOptions{StoreDriver: maps.New()})
	err := createHooked(t, client, func(ctx context.Context) error {
		_, err := client.Attach(ctx, "absent", nil)
		return err
	})
	expectError(t, err, "absent", moorage.ErrNotFound)
}

func TestClosingTheClientEndsAPluginsContext(t *testing.T) {
	client, ended := open(t, moorage.ClientOptions{}), make(chan error, 1)
	err := createHooked(t, client, func(ctx context.Context) error {
		client.Close()
		ended <- ctx.Err()
		return ctx.Err()
	})
	if !errors.Is(err, moorage.ErrCancelled) && !errors.Is(err, moorage.ErrClosed) {
		t.Errorf("got %v, want it cancelled or closed", err)
	}
	expectEqual(t, <-ended, context.Canceled)
}

func TestAPluginThatWaitsOnItsContextDoesNotHoldUpAClose(t *testing.T) {
	client, returned := open(t, moorage.ClientOptions{}), make(chan bool, 1)
	closed := make(chan bool)
	createHooked(t, client, func(ctx context.Context) error {
		go func() {
			client.Close()
			closed <- len(returned) == 1
		}()
		<-ctx.Done()
		returned <- true
		return ctx.Err()
	})
	expectEqual(t, <-closed, true)
}

func TestANilPluginIsRefused(t *testing.T) {
	err := open(t, moorage.ClientOptions{}).RegisterProvider(ctx, "none", nil)
	expectError(t, err, "provider: is required", moorage.ErrInvalid)
}

type clocked struct {
	*maps.Store
	asked atomic.Bool
}

func (c *clocked) Clock(context.Context) (moorage.Clock, error) {
	c.asked.Store(true)
	return moorage.Clock{Now: time.Now().UnixMilli()}, nil
}

func TestAnOptionalMethodIsFound(t *testing.T) {
	store := &clocked{Store: maps.New()}
	client := open(t, moorage.ClientOptions{StoreDriver: store})
	// A key takes a lease, which goes by the store's clock.
	sandbox := must(client.CreateSandbox(ctx, &moorage.SandboxOptions{Provider: "local", Key: "k"}))
	expectEqual(t, sandbox.Destroy(ctx), nil)
	expectEqual(t, store.asked.Load(), true)
}
